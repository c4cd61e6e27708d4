// Tunes all kernels of some models. Each kernel gets time in proportion to its share of the
// latency.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string_view>

#include "compiler/tune/kernel_tuner.h"

namespace granary {

struct TuningProgress {
  size_t kernels = 0;
  size_t already_recorded = 0;
  size_t improved = 0;  // The searched kernels that beat their rule.
  int64_t trials = 0;
  double speedup = 1;  // For the total time of the kernels that are being tuned, each in isolation.
  std::set<RecordKey> searched;
};

struct TuningPlan {
  std::filesystem::path records;  // This file is updated after each improvement, and at the end.
  bool repeats_recorded = false;
  // The limit on trials for each kernel. Without one, a kernel stops after many trials without
  // progress.
  std::optional<int64_t> trials;

  std::function<void(std::string_view message)> warn;
  // Called after each round. `winner` is the round's tuner if it found a new record, and otherwise
  // null.
  std::function<void(const TuningProgress&, const KernelTuner* winner)> on_round;
};

// Tunes until the deadline or until no kernel has trials left, and merges the results into
// `plan.records`. A kernel for which nothing beat the rule gets a record without choices, so that
// it is not searched again. A kernel that loses several rounds in a row is left, with a warning; if
// that leaves no kernel tuned or recorded, the call fails.
Result<TuningProgress> Tune(const Workloads& workloads, const TuningPlan& plan, TuningTools& tools);

}  // namespace granary
