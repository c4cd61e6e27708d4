#include "compiler/tune/tune.h"

#include <algorithm>
#include <deque>
#include <ranges>

#include "compiler/schedule/space/apply_record.h"

namespace granary {
namespace {

constexpr int64_t kRoundTrials = 8;
constexpr int64_t kPatientTrials = 256;

struct Account {
  KernelTuner tuner;
  Seconds spent{};
  Seconds last_round{};

  bool WasSearched() const { return tuner.trials() > 0 || tuner.is_exhausted(); }
  double Latency() const { return tuner.rule_seconds() / tuner.record().speedup; }
};

class Campaign {
 public:
  Campaign(const TuningPlan& plan, TuningTools& tools) : plan_(plan), tools_(tools) {}

  Result<TuningProgress> Run(const Workloads& workloads) && {
    known_ = GRANARY_TRY(UpdateRecords(plan_.records, [](TuningRecords&) {}));
    progress_.kernels = workloads.kernels.size();
    for (const auto& [key, kernel] : workloads.kernels) GRANARY_TRY(Enter(key, kernel));
    if (accounts_.empty() && has_failures_ && progress_.already_recorded == 0)
      return Fail("no kernel can be measured on this machine");
    while (Account* account = Neediest()) GRANARY_TRY(RunRound(*account));
    GRANARY_TRY(UpdateRecords(plan_.records, [&](TuningRecords& records) {
      for (const Account& each : accounts_) {
        if (each.WasSearched()) Store(each.tuner, records);
      }
    }));
    return progress_;
  }

 private:
  Status Enter(const RecordKey& key, const TunableKernel& kernel) {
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
      accounts_.push_back({std::move(tuner)});
    } else if (tools_.Left() > Seconds(0.01)) {
      plan_.warn(started.error().message);
      has_failures_ = true;
    }
    return {};
  }

  // It replaces the record that was there at the start. One that came since stays if it is better.
  void Store(const KernelTuner& tuner, TuningRecords& records) const {
    const RecordKey& key = tuner.key();
    if (known_.contains(key) && records.contains(key) && records.at(key) == known_.at(key))
      records.erase(key);
    Merge({{key, tuner.record()}}, records);
  }

  int64_t TrialsLeft(const KernelTuner& tuner) const {
    if (tuner.is_exhausted()) return 0;
    return plan_.trials ? *plan_.trials - tuner.trials()
                        : kPatientTrials - tuner.trials_since_progress();
  }

  // Each has one round, the slowest first, before any has two. Null if none has time for another.
  Account* Neediest() {
    auto open = std::views::filter(accounts_, [&](const Account& each) {
      const Seconds expected = each.spent > Seconds(0) ? each.last_round : last_round_;
      return TrialsLeft(each.tuner) > 0 && expected < tools_.Left();
    });
    const auto neediest = std::ranges::min_element(open, {}, [](const Account& each) {
      return std::pair(each.spent.count() / each.Latency(), -each.Latency());
    });
    return neediest == open.end() ? nullptr : &*neediest;
  }

  Status RunRound(Account& account) {
    KernelTuner& tuner = account.tuner;
    const TuningRecord before = tuner.record();
    const Seconds left = tools_.Left();
    GRANARY_TRY(tuner.RunRound(std::min(kRoundTrials, TrialsLeft(tuner))));
    account.spent += account.last_round = last_round_ = left - tools_.Left();
    const bool has_won = tuner.record() != before;
    if (has_won) {
      GRANARY_TRY(
          UpdateRecords(plan_.records, [&](TuningRecords& records) { Store(tuner, records); }));
    }
    Tally();
    plan_.on_round(progress_, has_won ? &tuner : nullptr);
    return {};
  }

  void Tally() {
    progress_ = {progress_.kernels, progress_.already_recorded};
    double by_rule = 0;
    double tuned = 0;
    for (const Account& each : accounts_) {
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
  std::deque<Account> accounts_;
  TuningProgress progress_;
  Seconds last_round_{};
  bool has_failures_ = false;
};

}  // namespace

Result<TuningProgress> Tune(const Workloads& workloads, const TuningPlan& plan,
                            TuningTools& tools) {
  return Campaign(plan, tools).Run(workloads);
}

}  // namespace granary
