// Tunes one kernel, a round at a time: it proposes each round's candidates, and learns from their
// speeds.
#pragma once

#include <functional>
#include <vector>

#include "compiler/tune/round.h"
#include "compiler/tune/search.h"

namespace granary {

// The outcome of trying one candidate.
struct Trial {
  const RecordKey& kernel;
  const Candidate& candidate;
  const Result<double>& speed;  // Relative to the rule, or why the candidate was dropped.
};

// The services and settings that the tuners of all kernels share.
struct TuningTools {
  Measurer& measurer;
  std::string processor;  // The one that the measurer runs on.
  CostModel& cost_model;  // It must be thread-safe, unless the measurer has a width of 1.
  Deadline deadline;      // No measurement starts unless it is expected to end by then.
  Strategy strategy = Strategy::kFromRule;
  uint32_t seed = 0;
  std::function<void(const Trial&)> on_trial = [](const Trial&) {};

  Seconds Left() const { return deadline - std::chrono::steady_clock::now(); }
};

class KernelTuner {
 public:
  // `kernel` and `tools` must outlive the tuner.
  KernelTuner(RecordKey key, const TunableKernel& kernel, TuningTools& tools);

  void Suggest(const Choices& choices) { search_.Suggest(choices); }
  // Returns a round of at most `count` candidates. It has none if the space is exhausted. These two
  // fail only if the cost model does.
  Result<Round> Propose(size_t count);
  // Takes the result of the round that was proposed last, unless that was lost.
  Status Learn(const RoundResult& result);

  const RecordKey& key() const { return key_; }
  const TunableKernel& kernel() const { return kernel_; }
  const TuningRecord& record() const { return record_; }  // The best confirmed candidate.
  // For all its calls. It is 0 before a round.
  double rule_seconds() const { return rule_seconds_; }
  int64_t trials() const { return trials_; }
  int64_t trials_since_progress() const { return trials_ - last_progress_; }
  bool is_exhausted() const { return is_exhausted_; }

 private:
  RecordKey key_;
  const TunableKernel& kernel_;
  TuningTools& tools_;
  Search search_;
  std::vector<Candidate> proposed_;
  TuningRecord record_;
  double rule_seconds_ = 0;
  double best_speed_ = 0;
  int64_t trials_ = 0;
  int64_t last_progress_ = 0;
  bool is_exhausted_ = false;
};

}  // namespace granary
