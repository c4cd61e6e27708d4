// Benchmarks one kernel. It keeps synthetic arguments and the rule's loaded schedule, so that many
// candidates can be checked and timed against them.
#pragma once

#include <memory>
#include <vector>

#include "compiler/tune/measure/comparison.h"
#include "tools/measure/loaded_harness.h"
#include "tools/measure/processor.h"
#include "tools/measure/synthetic_inputs.h"

namespace granary {

class KernelBenchmark {
 public:
  // Loads the rule's schedule and computes its outputs. Fails if it cannot be loaded, or cannot run
  // on synthetic arguments. `processor` must outlive the benchmark.
  static Result<std::unique_ptr<KernelBenchmark>> Prepare(const Comparison& comparison,
                                                          Processor& processor);

  // Returns whether this benchmark was prepared for the same workload and rule.
  bool Matches(const Comparison& comparison) const {
    return comparison.workload == workload_ && comparison.rule == rule_.compiled;
  }

  // Times the candidate and the rule alternately. Fails before any timing if their outputs differ
  // by more than the workload's tolerance.
  Result<std::vector<TimingSample>> Run(const CompiledVariant& candidate, ComparisonLength length);

 private:
  struct Parameter {
    int64_t bytes;        // The size in the variant's layout.
    SharedHandle memory;  // Null for a cold weight, which gets another address at each call.
  };

  struct LoadedVariant {
    CompiledVariant compiled;
    std::unique_ptr<LoadedHarness> harness;
    std::vector<std::vector<Parameter>> parameters;  // For each use.
  };

  // The arguments and the expected result of one use.
  struct Arguments {
    std::vector<TensorData> values;
    std::vector<SharedHandle> activations;  // Null for a weight.
    SharedHandle result;
    TensorData expected;
  };

  KernelBenchmark(Workload workload, Processor& processor)
      : workload_(std::move(workload)), processor_(processor) {}

  Status SynthesizeArguments(WideIntegers integers);
  Result<TensorData> OutputOf(LoadedVariant& variant, size_t use) const;
  Status LoadAndCheck(const CompiledVariant& candidate);
  // Returns the buffers for one call, each as warm or as cold in the caches as in the model.
  Result<std::vector<KernelBuffer>> PrepareBuffers(const KernelUse& use,
                                                   std::span<const Parameter> parameters);
  Result<double> Time(const LoadedVariant& variant);

  Workload workload_;
  Processor& processor_;
  std::vector<Arguments> arguments_;
  LoadedVariant rule_;
  LoadedVariant
      candidate_;  // The last candidate that passed the check. It uses the rule's thread pool.
};

}  // namespace granary
