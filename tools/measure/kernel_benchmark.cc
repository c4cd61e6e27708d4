#include "tools/measure/kernel_benchmark.h"

#include <chrono>
#include <ranges>

#include "compiler/schedule/common/panels.h"
#include "ir/expr/arithmetic.h"
#include "ir/plan/plan.h"
#include "tools/model_io/compare.h"

namespace granary {

Result<std::unique_ptr<Track>> Track::Prepare(const Race& race, Processor& processor) {
  std::unique_ptr<Track> track(new Track(race.workload, processor));
  track->rule_ = {race.rule,
                  GRANARY_TRY(LoadedHarness::Load(race.rule.library, race.workload.threads, nullptr,
                                                  processor.IsGpu()))};
  using enum WideIntegers;
  if (!track->MakeUpArguments(kZerosAndOnes) && !track->MakeUpArguments(kOnes))
    GRANARY_TRY(track->MakeUpArguments(kZeros));
  return track;
}

Status Track::MakeUpArguments(WideIntegers integers) {
  arguments_.clear();
  for (const KernelUse& use : workload_.uses) {
    Arguments& arguments = arguments_.emplace_back();
    for (const KernelUse::Argument& parameter : use.parameters) {
      const SharedBytes bytes = SharedBytes::Own(
          MadeUpElements(parameter.dtype, parameter.Bytes(), arguments.values.size(), integers));
      arguments.values.push_back({parameter.dtype, parameter.shape, bytes});
      arguments.activations.push_back(
          parameter.is_weight ? nullptr : GRANARY_TRY(processor_.Upload(bytes.view)));
    }
    arguments.result = GRANARY_TRY(processor_.Upload(std::string(use.result.Bytes(), '\0')));
    arguments.expected = GRANARY_TRY(OutputOf(rule_, arguments_.size() - 1));
  }
  return {};
}

// Also notes the entrant's parameters.
Result<TensorData> Track::OutputOf(Entrant& entrant, size_t use) const {
  const auto& [variables, parameters, result, calls] = workload_.uses[use];
  const Arguments& arguments = arguments_[use];
  entrant.parameters.resize(use);
  std::vector<Parameter>& kept = entrant.parameters.emplace_back();
  std::vector<Owned> memory = arguments.activations;
  std::vector<KernelBuffer> buffers;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const TensorData packed = InPanels(arguments.values[i], entrant.contestant.panel_widths[i]);
    if (!memory[i]) memory[i] = GRANARY_TRY(processor_.Upload(packed.bytes.view));
    buffers.push_back({memory[i].get(), std::ssize(packed.bytes.view)});
    // Other indices than these might be out of range.
    const bool is_cold = parameters[i].is_weight && !IsWideInteger(parameters[i].dtype);
    kept.push_back({buffers.back().bytes, is_cold ? nullptr : memory[i]});
  }
  // An element that nothing writes stays a NaN, or a -1.
  const Owned output = GRANARY_TRY(processor_.Upload(std::string(result.Bytes(), '\xFF')));
  GRANARY_TRY(entrant.harness->Call(buffers, {output.get(), result.Bytes()}, variables));
  return TensorData{result.dtype, result.shape,
                    SharedBytes::Own(GRANARY_TRY(processor_.Download(output, result.Bytes())))};
}

Status Track::Admit(const Contestant& candidate) {
  Entrant entrant{candidate, GRANARY_TRY(LoadedHarness::Load(
                                 candidate.library, 0, rule_.harness->pool(), processor_.IsGpu()))};
  for (size_t use = 0; use < arguments_.size(); ++use) {
    const TensorData output = GRANARY_TRY(OutputOf(entrant, use));
    const TensorData& expected = arguments_[use].expected;
    if (output.bytes.view == expected.bytes.view) continue;
    GRANARY_TRY(WithContext("its output is wrong, which is a bug in Granary",
                            Compare(output, expected, workload_.tolerance)));
  }
  std::swap(candidate_, entrant);
  return {};
}

Result<std::vector<KernelBuffer>> Track::Stage(const KernelUse& use,
                                               std::span<const Parameter> parameters) {
  // A ring may move when it grows, so it is asked for all its weights at once.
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

Result<double> Track::Time(const Entrant& entrant) {
  double seconds = 0;
  for (const auto& [use, arguments, parameters] :
       std::views::zip(workload_.uses, arguments_, entrant.parameters)) {
    const KernelBuffer result{arguments.result.get(), use.result.Bytes()};
    processor_.Rewrite(result.data, result.bytes, rule_.harness->pool());
    const std::vector<KernelBuffer> buffers = GRANARY_TRY(Stage(use, parameters));
    seconds += use.calls * GRANARY_TRY(entrant.harness->Call(buffers, result, use.variables));
  }
  return seconds;
}

Result<std::vector<Lap>> Track::Run(const Contestant& candidate, RaceLength length) {
  using Clock = std::chrono::steady_clock;
  constexpr int64_t kMaxLaps = 2000;
  if (candidate != candidate_.contestant) GRANARY_TRY(Admit(candidate));
  processor_.RecallWeights(workload_.cycle_bytes);
  // The first call wakes the threads.
  GRANARY_TRY(Time(rule_));

  const auto end = Clock::now() + std::chrono::duration<double>(length.seconds);
  std::vector<Lap> laps;
  while (std::ssize(laps) < (Clock::now() < end ? kMaxLaps : length.laps)) {
    Lap& lap = laps.emplace_back();
    lap.candidate = GRANARY_TRY(Time(candidate_));
    lap.rule = GRANARY_TRY(Time(rule_));
  }
  return laps;
}

}  // namespace granary
