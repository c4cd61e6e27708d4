#include "tools/measure/kernel_benchmark.h"

#include <chrono>
#include <ranges>

#include "compiler/weights/tensor_layout.h"
#include "ir/expr/arithmetic.h"
#include "ir/plan/plan.h"
#include "tools/model_io/compare.h"

namespace granary {

Result<std::unique_ptr<KernelBenchmark>> KernelBenchmark::Prepare(const Comparison& comparison,
                                                                  Processor& processor) {
  std::unique_ptr<KernelBenchmark> benchmark(new KernelBenchmark(comparison.workload, processor));
  benchmark->rule_ = {comparison.rule, GRANARY_TRY(LoadedHarness::Load(
                                           comparison.rule.library, comparison.workload.threads,
                                           nullptr, processor.IsGpu()))};
  using enum WideIntegers;
  if (!benchmark->SynthesizeArguments(kZerosAndOnes) && !benchmark->SynthesizeArguments(kOnes))
    GRANARY_TRY(benchmark->SynthesizeArguments(kZeros));
  return benchmark;
}

Status KernelBenchmark::SynthesizeArguments(WideIntegers integers) {
  arguments_.clear();
  for (const KernelUse& use : workload_.uses) {
    Arguments& arguments = arguments_.emplace_back();
    for (const KernelUse::Argument& parameter : use.parameters) {
      const SharedBytes bytes = SharedBytes::Own(
          SyntheticElements(parameter.dtype, parameter.Bytes(), arguments.values.size(), integers));
      arguments.values.push_back({parameter.dtype, parameter.shape, bytes});
      arguments.activations.push_back(
          parameter.is_weight ? nullptr : GRANARY_TRY(processor_.Upload(bytes.view)));
    }
    arguments.result = GRANARY_TRY(processor_.Upload(std::string(use.result.Bytes(), '\0')));
    arguments.expected = GRANARY_TRY(OutputOf(rule_, arguments_.size() - 1));
  }
  return {};
}

// Runs `variant` on the arguments of one use. Also stores the parameters that Time will pass to it.
Result<TensorData> KernelBenchmark::OutputOf(LoadedVariant& variant, size_t use) const {
  const auto& [variables, parameters, result, calls] = workload_.uses[use];
  const Arguments& arguments = arguments_[use];
  variant.parameters.resize(use);
  std::vector<Parameter>& kept = variant.parameters.emplace_back();
  std::vector<SharedHandle> memory = arguments.activations;
  std::vector<KernelBuffer> buffers;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const TensorData packed = PackTensor(arguments.values[i], variant.compiled.panels[i]);
    if (!memory[i]) memory[i] = GRANARY_TRY(processor_.Upload(packed.bytes.view));
    buffers.push_back({memory[i].get(), std::ssize(packed.bytes.view)});
    // Wide integers may be indices, and those in the ring of cold weights could be out of range.
    const bool is_cold = parameters[i].is_weight && !IsWideInteger(parameters[i].dtype);
    kept.push_back({buffers.back().bytes, is_cold ? nullptr : memory[i]});
  }
  // An element that nothing writes stays a NaN, or a -1.
  const SharedHandle output = GRANARY_TRY(processor_.Upload(std::string(result.Bytes(), '\xFF')));
  GRANARY_TRY(variant.harness->Call(buffers, {output.get(), result.Bytes()}, variables));
  return TensorData{result.dtype, result.shape,
                    SharedBytes::Own(GRANARY_TRY(processor_.Download(output, result.Bytes())))};
}

Status KernelBenchmark::LoadAndCheck(const CompiledVariant& candidate) {
  LoadedVariant variant{candidate,
                        GRANARY_TRY(LoadedHarness::Load(candidate.library, 0, rule_.harness->pool(),
                                                        processor_.IsGpu()))};
  for (size_t use = 0; use < arguments_.size(); ++use) {
    const TensorData output = GRANARY_TRY(OutputOf(variant, use));
    const TensorData& expected = arguments_[use].expected;
    if (output.bytes.view == expected.bytes.view) continue;
    GRANARY_TRY(WithContext("its output is wrong, which is a bug in Granary",
                            Compare(output, expected, workload_.tolerance)));
  }
  std::swap(candidate_, variant);
  return {};
}

Result<std::vector<KernelBuffer>> KernelBenchmark::PrepareBuffers(
    const KernelUse& use, std::span<const Parameter> parameters) {
  // Growing a ring moves it, so all cold weights of one type are requested in one call.
  std::map<DType, int64_t> cold_bytes;
  std::vector<int64_t> offsets;
  for (const auto& [argument, parameter] : std::views::zip(use.parameters, parameters)) {
    offsets.push_back(parameter.memory ? 0 : cold_bytes[argument.dtype]);
    if (!parameter.memory)
      cold_bytes[argument.dtype] +=
          CeilQuotient(parameter.bytes, Plan::kAlignment) * Plan::kAlignment;
  }
  std::map<DType, void*> cold;
  for (const auto& [dtype, bytes] : cold_bytes)
    cold[dtype] = GRANARY_TRY(processor_.ColdWeights(dtype, bytes, workload_.cycle_bytes));

  std::vector<KernelBuffer> buffers;
  for (const auto& [argument, parameter, offset] :
       std::views::zip(use.parameters, parameters, offsets)) {
    void* const start = parameter.memory ? parameter.memory.get() : cold.at(argument.dtype);
    if (!argument.is_weight) processor_.Rewrite(start, parameter.bytes, rule_.harness->pool());
    buffers.push_back({static_cast<char*>(start) + offset, parameter.bytes});
  }
  return buffers;
}

Result<double> KernelBenchmark::Time(const LoadedVariant& variant) {
  double seconds = 0;
  for (const auto& [use, arguments, parameters] :
       std::views::zip(workload_.uses, arguments_, variant.parameters)) {
    const KernelBuffer result{arguments.result.get(), use.result.Bytes()};
    processor_.Rewrite(result.data, result.bytes, rule_.harness->pool());
    const std::vector<KernelBuffer> buffers = GRANARY_TRY(PrepareBuffers(use, parameters));
    seconds += use.calls * GRANARY_TRY(variant.harness->Call(buffers, result, use.variables));
  }
  return seconds;
}

Result<std::vector<TimingSample>> KernelBenchmark::Run(const CompiledVariant& candidate,
                                                       ComparisonLength length) {
  using Clock = std::chrono::steady_clock;
  constexpr int64_t kMaxSamples = 2000;
  if (candidate != candidate_.compiled) GRANARY_TRY(LoadAndCheck(candidate));
  processor_.WarmWeights(workload_.cycle_bytes);
  // The first call wakes the threads.
  GRANARY_TRY(Time(rule_));

  const auto end = Clock::now() + std::chrono::duration<double>(length.seconds);
  std::vector<TimingSample> samples;
  while (std::ssize(samples) < (Clock::now() < end ? kMaxSamples : length.samples)) {
    TimingSample& sample = samples.emplace_back();
    sample.candidate = GRANARY_TRY(Time(candidate_));
    sample.rule = GRANARY_TRY(Time(rule_));
  }
  return samples;
}

}  // namespace granary
