// Tunes one kernel, a round at a time: propose, build, race, learn, and confirm a winner.
#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "compiler/tune/candidates.h"
#include "compiler/tune/measure/runner.h"
#include "compiler/tune/search.h"

namespace granary {

using Deadline = std::chrono::time_point<std::chrono::steady_clock, Seconds>;

struct Trial {
  const RecordKey& kernel;
  const Candidate& candidate;
  const Result<double>& speed;  // Or why it was dropped.
};

// What all kernels' tuners share.
struct TuningTools {
  ContestantBuilder builder;
  Runner& runner;
  CostModel& cost_model;
  Deadline deadline;  // Nothing is begun that would end later.
  Strategy strategy = Strategy::kFromRule;
  uint32_t seed = 0;
  Seconds patience{10};  // For a race, beyond many times what it should take.
  std::function<void(const Trial&)> on_trial = [](const Trial&) {};

  Seconds Left() const { return deadline - std::chrono::steady_clock::now(); }
};

class KernelTuner {
 public:
  // The kernel and the tools must outlive it.
  KernelTuner(RecordKey key, const TunableKernel& kernel, TuningTools& tools);

  // Times the rule's schedule. Until that has succeeded, nothing else may be called.
  Status Start(Contestant rule);
  void Suggest(const Choices& choices) { search_.Suggest(choices); }
  // Tries at most `count` candidates. Fails only if the cost model or a required farm does.
  Status RunRound(size_t count);

  const RecordKey& key() const { return key_; }
  const TunableKernel& kernel() const { return kernel_; }
  const TuningRecord& record() const { return record_; }  // The best that is confirmed.
  double rule_seconds() const { return rule_seconds_; }   // Of all its calls.
  int64_t trials() const { return trials_; }
  int64_t trials_since_progress() const { return trials_ - last_progress_; }
  bool is_exhausted() const { return is_exhausted_; }

 private:
  // Nothing if there is no time for it.
  std::optional<Result<RaceResult>> RunRace(const Contestant& candidate, RaceLength length);
  std::optional<Result<double>> SpeedOf(const Contestant& candidate);
  void Confirm(const Candidate& candidate, const Contestant& contestant, Result<double>& speed);

  RecordKey key_;
  const TunableKernel& kernel_;
  TuningTools& tools_;
  Search search_;
  Contestant rule_;
  TuningRecord record_;
  double rule_seconds_ = 0;
  double lap_seconds_ = 0;  // Of one call for each use.
  double best_speed_ = 0;
  int64_t trials_ = 0;
  int64_t last_progress_ = 0;
  bool is_exhausted_ = false;
};

}  // namespace granary
