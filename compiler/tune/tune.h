// Shares the time out among kernels, by their part of the latency.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>

#include "compiler/tune/kernel_tuner.h"

namespace granary {

struct TuningProgress {
  size_t kernels = 0;
  size_t already_recorded = 0;
  size_t searched = 0;
  size_t improved = 0;  // Among those.
  int64_t trials = 0;
  double speedup = 1;  // Of the time of all that are being tuned.
};

struct TuningPlan {
  std::filesystem::path records;  // It is written after each win, and at the end.
  bool repeats_recorded = false;
  // For each kernel. Without it, one rests when it has long made no progress.
  std::optional<int64_t> trials;

  std::function<void(std::string_view message)> warn;
  // After each round. `winner` is null unless it has a new record.
  std::function<void(const TuningProgress&, const KernelTuner* winner)> on_round;
};

// A kernel that was searched in vain gets a record too, which says so.
Result<TuningProgress> Tune(const Workloads& workloads, const TuningPlan& plan, TuningTools& tools);

}  // namespace granary
