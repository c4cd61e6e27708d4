#include "compiler/tune/tune.h"

#include <algorithm>
#include <deque>
#include <ranges>

#include "compiler/schedule/choose_variant.h"

namespace granary {
namespace {

constexpr int64_t kRoundTrials = 8;
// A kernel without a limit on trials stops after this many without progress.
constexpr int64_t kEarlyStoppingTrials = 256;

// A kernel's tuner, and the time that it has used.
struct TimedTuner {
  KernelTuner tuner;
  Seconds spent{};
  Seconds last_round{};

  bool WasSearched() const { return tuner.trials() > 0 || tuner.is_exhausted(); }
  double Latency() const { return tuner.rule_seconds() / tuner.record().speedup; }
};

class TuningSession {
 public:
  TuningSession(const TuningPlan& plan, TuningTools& tools) : plan_(plan), tools_(tools) {}

  Result<TuningProgress> Run(const Workloads& workloads) && {
    known_ = GRANARY_TRY(UpdateRecords(plan_.records, [](TuningRecords&) {}));
    progress_.kernels = workloads.kernels.size();
    for (const auto& [key, kernel] : workloads.kernels) GRANARY_TRY(AddKernel(key, kernel));
    if (tuners_.empty() && has_failures_ && progress_.already_recorded == 0)
      return Fail("no kernel can be measured on this machine");
    while (TimedTuner* timed = NextTuner()) GRANARY_TRY(RunRound(*timed));
    GRANARY_TRY(UpdateRecords(plan_.records, [&](TuningRecords& records) {
      for (const TimedTuner& each : tuners_) {
        if (each.WasSearched()) Store(each.tuner, records);
      }
    }));
    return progress_;
  }

 private:
  Status AddKernel(const RecordKey& key, const TunableKernel& kernel) {
    const PlannedKernel& planned = kernel.planned;
    Variant recorded = planned.variant;
    if (!plan_.repeats_recorded && known_.contains(key) &&
        ApplyRecord(known_, planned.encoding, planned.is_stored, planned.target, recorded)) {
      ++progress_.already_recorded;
      return {};
    }
    if (tools_.Left() < Seconds(0)) return {};
    GRANARY_TRY(tools_.runner.Start());
    KernelTuner tuner(key, kernel, tools_);
    const auto built = GRANARY_TRY(tools_.builder.Build(kernel, {&planned.variant, 1}));
    const Status started =
        WithContext(Format("cannot measure the kernel for {}", planned.origin),
                    built.front().and_then(std::bind_front(&KernelTuner::Start, &tuner)));
    if (started) {
      if (known_.contains(key)) tuner.Suggest(known_.at(key).choices);
      tuners_.push_back({std::move(tuner)});
    } else if (tools_.Left() > Seconds(0.01)) {
      plan_.warn(started.error().message);
      has_failures_ = true;
    }
    return {};
  }

  // Replaces the record that was in the file at the start. One that another process has written
  // since then is kept if it is better.
  void Store(const KernelTuner& tuner, TuningRecords& records) const {
    const RecordKey& key = tuner.key();
    if (known_.contains(key) && records.contains(key) && records.at(key) == known_.at(key))
      records.erase(key);
    Merge({{key, tuner.record()}}, records);
  }

  int64_t TrialsLeft(const KernelTuner& tuner) const {
    if (tuner.is_exhausted()) return 0;
    return plan_.trials ? *plan_.trials - tuner.trials()
                        : kEarlyStoppingTrials - tuner.trials_since_progress();
  }

  // Returns the kernel that has had the least time relative to its latency, so every kernel has one
  // round, the slowest first, before any has two. Returns null if none can have another round.
  TimedTuner* NextTuner() {
    auto open = std::views::filter(tuners_, [&](const TimedTuner& each) {
      const Seconds expected = each.spent > Seconds(0) ? each.last_round : last_round_;
      return TrialsLeft(each.tuner) > 0 && expected < tools_.Left();
    });
    const auto next = std::ranges::min_element(open, {}, [](const TimedTuner& each) {
      return std::pair(each.spent.count() / each.Latency(), -each.Latency());
    });
    return next == open.end() ? nullptr : &*next;
  }

  Status RunRound(TimedTuner& timed) {
    KernelTuner& tuner = timed.tuner;
    const TuningRecord before = tuner.record();
    const Seconds left = tools_.Left();
    GRANARY_TRY(tuner.RunRound(std::min(kRoundTrials, TrialsLeft(tuner))));
    timed.spent += timed.last_round = last_round_ = left - tools_.Left();
    const bool has_improved = tuner.record() != before;
    if (has_improved) {
      GRANARY_TRY(
          UpdateRecords(plan_.records, [&](TuningRecords& records) { Store(tuner, records); }));
    }
    UpdateProgress();
    plan_.on_round(progress_, has_improved ? &tuner : nullptr);
    return {};
  }

  void UpdateProgress() {
    progress_ = {progress_.kernels, progress_.already_recorded};
    double by_rule = 0;
    double tuned = 0;
    for (const TimedTuner& each : tuners_) {
      progress_.searched += each.WasSearched();
      progress_.improved += !each.tuner.record().choices.empty();
      progress_.trials += each.tuner.trials();
      by_rule += each.tuner.rule_seconds();
      tuned += each.Latency();
    }
    progress_.speedup = by_rule / tuned;
  }

  const TuningPlan& plan_;
  TuningTools& tools_;
  TuningRecords known_;
  std::deque<TimedTuner> tuners_;
  TuningProgress progress_;
  Seconds last_round_{};
  bool has_failures_ = false;
};

}  // namespace

Result<TuningProgress> Tune(const Workloads& workloads, const TuningPlan& plan,
                            TuningTools& tools) {
  return TuningSession(plan, tools).Run(workloads);
}

}  // namespace granary
