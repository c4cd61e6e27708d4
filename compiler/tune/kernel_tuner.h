// Tunes one kernel, a round at a time. A round proposes candidates, compiles them, times each
// against the rule's schedule, measures the best again to confirm it, and updates the cost model.
#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "compiler/tune/candidates.h"
#include "compiler/tune/measure/runner.h"
#include "compiler/tune/search.h"

namespace granary {

using Deadline = std::chrono::time_point<std::chrono::steady_clock, Seconds>;

// The outcome of trying one candidate.
struct Trial {
  const RecordKey& kernel;
  const Candidate& candidate;
  const Result<double>& speed;  // Relative to the rule, or why the candidate was dropped.
};

// The services and settings that the tuners of all kernels share.
struct TuningTools {
  CandidateBuilder builder;
  Runner& runner;
  CostModel& cost_model;
  Deadline deadline;  // No measurement starts unless it is expected to end by then.
  Strategy strategy = Strategy::kFromRule;
  uint32_t seed = 0;
  // A comparison counts as hung after this time plus a large multiple of its expected duration.
  Seconds grace_period{10};
  std::function<void(const Trial&)> on_trial = [](const Trial&) {};

  Seconds Left() const { return deadline - std::chrono::steady_clock::now(); }
};

class KernelTuner {
 public:
  // `kernel` and `tools` must outlive the tuner.
  KernelTuner(RecordKey key, const TunableKernel& kernel, TuningTools& tools);

  // Times the rule's schedule. This must succeed before any other call.
  Status Start(CompiledVariant rule);
  void Suggest(const Choices& choices) { search_.Suggest(choices); }
  // Tries at most `count` candidates. Fails only if the cost model or a required farm does.
  Status RunRound(size_t count);

  const RecordKey& key() const { return key_; }
  const TunableKernel& kernel() const { return kernel_; }
  const TuningRecord& record() const { return record_; }  // The best confirmed candidate.
  double rule_seconds() const { return rule_seconds_; }   // For all calls of the kernel.
  int64_t trials() const { return trials_; }
  int64_t trials_since_progress() const { return trials_ - last_progress_; }
  bool is_exhausted() const { return is_exhausted_; }

 private:
  // These two return nothing if too little time is left before the deadline.
  std::optional<Result<ComparisonResult>> RunComparison(const CompiledVariant& candidate,
                                                        ComparisonLength length);
  std::optional<Result<double>> SpeedOf(const CompiledVariant& candidate);
  void Confirm(const Candidate& candidate, const CompiledVariant& compiled, Result<double>& speed);

  RecordKey key_;
  const TunableKernel& kernel_;
  TuningTools& tools_;
  Search search_;
  CompiledVariant rule_;
  TuningRecord record_;
  double rule_seconds_ = 0;
  double sample_seconds_ = 0;  // The estimated time of one call for each use.
  double best_speed_ = 0;
  int64_t trials_ = 0;
  int64_t last_progress_ = 0;
  bool is_exhausted_ = false;
};

}  // namespace granary
