// One kernel's arguments and its rule's schedule, which candidates are held against one by one.
#pragma once

#include <memory>
#include <vector>

#include "compiler/tune/measure/comparison.h"
#include "tools/measure/loaded_harness.h"
#include "tools/measure/processor.h"
#include "tools/measure/synthetic_inputs.h"

namespace granary {

class Track {
 public:
  // Fails if the rule's schedule cannot run on made-up arguments.
  static Result<std::unique_ptr<Track>> Prepare(const Race& race, Processor& processor);

  bool Suits(const Race& race) const {
    return race.workload == workload_ && race.rule == rule_.contestant;
  }

  // Fails, before any lap, if the candidate's output is not the rule's.
  Result<std::vector<Lap>> Run(const Contestant& candidate, RaceLength length);

 private:
  struct Parameter {
    int64_t bytes;  // In the entrant's layout.
    Owned memory;   // Null for a weight that is cold, and lies elsewhere at each call.
  };

  struct Entrant {
    Contestant contestant;
    std::unique_ptr<LoadedHarness> harness;
    std::vector<std::vector<Parameter>> parameters;  // For each use.
  };

  // Of one use.
  struct Arguments {
    std::vector<TensorData> values;
    std::vector<Owned> activations;  // Null for a weight.
    Owned result;
    TensorData expected;
  };

  Track(Workload workload, Processor& processor)
      : workload_(std::move(workload)), processor_(processor) {}

  Status MakeUpArguments(WideIntegers integers);
  Result<TensorData> OutputOf(Entrant& entrant, size_t use) const;
  Status Admit(const Contestant& candidate);
  // Leaves them as warm or as cold as the model would.
  Result<std::vector<KernelBuffer>> Stage(const KernelUse& use,
                                          std::span<const Parameter> parameters);
  Result<double> Time(const Entrant& entrant);

  Workload workload_;
  Processor& processor_;
  std::vector<Arguments> arguments_;
  Entrant rule_;
  Entrant candidate_;  // The last that was right. It runs on the rule's threads.
};

}  // namespace granary
