#include "compiler/tune/tune.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <ranges>
#include <set>
#include <thread>
#include <utility>

#include "compiler/schedule/choose_variant.h"

namespace granary {
namespace {

constexpr int64_t kRoundTrials = 8;
constexpr int64_t kMaxRoundTrials = 48;
// A kernel without a limit on trials stops after this many without progress.
constexpr int64_t kEarlyStoppingTrials = 256;
constexpr int kMaxLostRounds = 3;

// A kernel's tuner, and the time that it has used.
struct TimedTuner {
  KernelTuner tuner;
  Seconds spent{};
  Seconds last_round{};
  int lost_rounds = 0;   // In a row.
  bool is_busy = false;  // Then another thread may be in the tuner's Propose.

  bool HasStarted() const { return tuner.rule_seconds() > 0; }
  bool WasSearched() const { return tuner.trials() > 0 || (!is_busy && tuner.is_exhausted()); }
  double Latency() const { return tuner.rule_seconds() / tuner.record().speedup; }
};

// Proposes and runs rounds side by side, and hands back their results in the order in which they
// end. One thread could propose for only a few workers.
class RoundPool {
 public:
  using Ended = std::pair<TimedTuner*, Result<RoundResult>>;

  explicit RoundPool(Measurer& measurer) : measurer_(measurer) {}

  bool IsIdle() const { return threads_.empty(); }
  bool HasRoom() const { return threads_.size() < measurer_.Width(); }

  void Start(TimedTuner& timed, size_t candidates) {
    timed.is_busy = true;
    auto run = [this, &timed, candidates](const std::stop_token& stop) {
      Result<RoundResult> result =
          timed.tuner.Propose(candidates).and_then([&](const Round& round) {
            return timed.tuner.is_exhausted() ? RoundResult() : measurer_.Run(round, stop);
          });
      const std::lock_guard lock(mutex_);
      ended_.emplace_back(&timed, std::move(result));
      changed_.notify_one();
    };
    if (measurer_.Width() == 1) run({});
    threads_[&timed] = measurer_.Width() == 1 ? std::jthread() : std::jthread(std::move(run));
  }

  Ended Await() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !ended_.empty(); });
    Ended ended = std::move(ended_.front());
    ended_.pop_front();
    lock.unlock();
    threads_.erase(ended.first);
    ended.first->is_busy = false;
    return ended;
  }

 private:
  Measurer& measurer_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Ended> ended_;
  std::map<const TimedTuner*, std::jthread> threads_;
};

class TuningSession {
 public:
  TuningSession(const TuningPlan& plan, TuningTools& tools) : plan_(plan), tools_(tools) {}

  Result<TuningProgress> Run(const Workloads& workloads) && {
    known_ = GRANARY_TRY(ReadOrCreateRecords(plan_.records));
    progress_.kernels = workloads.kernels.size();
    for (const auto& [key, kernel] : workloads.kernels) AddKernel(key, kernel);
    GRANARY_TRY(RunRounds());
    if (!warnings_.empty() && progress_.already_recorded == 0 &&
        std::ranges::none_of(tuners_, &TimedTuner::HasStarted)) {
      return Fail("no kernel can be measured on '{}'", tools_.processor);
    }
    UpdateProgress();
    GRANARY_TRY(UpdateRecords(plan_.records, [&](TuningRecords& records) {
      for (const TimedTuner& each : tuners_) {
        if (each.WasSearched()) Store(each.tuner, records);
      }
    }));
    return progress_;
  }

 private:
  void AddKernel(const RecordKey& key, const TunableKernel& kernel) {
    const PlannedKernel& planned = kernel.planned;
    Variant recorded = planned.variant;
    if (!plan_.repeats_recorded && known_.contains(key) &&
        ApplyRecord(known_, planned.encoding, planned.is_stored, planned.target, recorded)) {
      ++progress_.already_recorded;
      // The first release named a processor without its family and model.
      if (const std::string& other = known_.at(key).processor;
          !tools_.processor.starts_with(other)) {
        WarnOnce(other, Format("the records from '{}' are kept; --again measures them on '{}'",
                               other, tools_.processor));
      }
    } else {
      tuners_.push_back({KernelTuner(key, kernel, tools_)});
      if (known_.contains(key)) tuners_.back().tuner.Suggest(known_.at(key).choices);
    }
  }

  void WarnOnce(const std::string& cause, std::string_view message) {
    if (warnings_.insert(cause).second) plan_.warn(message);
  }

  Status RunRounds() {
    RoundPool pool(tools_.measurer);
    while (true) {
      if (TimedTuner* timed = pool.HasRoom() ? NextTuner() : nullptr) {
        pool.Start(*timed, RoundSize(*timed));
      } else if (pool.IsIdle()) {
        return {};
      } else {
        const auto [ended, result] = pool.Await();
        GRANARY_TRY(EndRound(*ended, GRANARY_TRY(result)));
      }
    }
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

  int64_t RoundSize(const TimedTuner& timed) const {
    if (!timed.HasStarted()) return 0;
    int64_t size = kRoundTrials;
    if (const int64_t trials = timed.tuner.trials(); trials > 0 && timed.spent > Seconds(0)) {
      const double enough =
          static_cast<double>(trials) * (tools_.measurer.ShortestRound() / timed.spent);
      size = static_cast<int64_t>(std::clamp<double>(enough, kRoundTrials, kMaxRoundTrials));
    }
    return std::min(size, TrialsLeft(timed.tuner));
  }

  // Returns the kernel that has had the least time relative to its latency. So the rule of every
  // kernel is timed first, and then each has one round, the slowest first, before any has two.
  // Returns null if none can have another round now.
  TimedTuner* NextTuner() {
    const Seconds left = tools_.Left();
    auto open = std::views::filter(tuners_, [&](const TimedTuner& each) {
      const Seconds expected = each.spent > Seconds(0) ? each.last_round : last_round_;
      return !each.is_busy && each.lost_rounds < kMaxLostRounds && TrialsLeft(each.tuner) > 0 &&
             expected < left;
    });
    const auto next = std::ranges::min_element(open, {}, [](const TimedTuner& each) {
      return each.HasStarted() ? std::pair(each.spent.count() / each.Latency(), -each.Latency())
                               : std::pair(-1.0, 0.0);
    });
    return next == open.end() ? nullptr : &*next;
  }

  void LoseRound(TimedTuner& timed, const RoundResult& result) {
    const bool gives_up = ++timed.lost_rounds == kMaxLostRounds;
    // A burst of noise is common, and so is a round that the deadline cuts short.
    const bool was_cut_short = tools_.Left() < Seconds(0.01) && last_round_ > Seconds(0);
    if (was_cut_short || (result.is_noisy && !gives_up)) return;
    WarnOnce(result.problem, Format("cannot measure the kernel for {}: {}",
                                    timed.tuner.kernel().planned.origin, result.problem));
  }

  Status EndRound(TimedTuner& timed, const RoundResult& result) {
    if (timed.tuner.is_exhausted()) return {};
    if (!result.problem.empty()) {
      LoseRound(timed, result);
      return {};
    }
    KernelTuner& tuner = timed.tuner;
    timed.lost_rounds = 0;
    last_round_ = result.length;
    if (timed.HasStarted()) timed.spent += timed.last_round = result.length;
    const TuningRecord before = tuner.record();
    GRANARY_TRY(tuner.Learn(result));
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
      if (each.WasSearched()) progress_.searched.insert(each.tuner.key());
      progress_.improved += !each.tuner.record().choices.empty();
      progress_.trials += each.tuner.trials();
      by_rule += each.tuner.rule_seconds();
      tuned += each.Latency();
    }
    if (tuned > 0) progress_.speedup = by_rule / tuned;
  }

  const TuningPlan& plan_;
  TuningTools& tools_;
  TuningRecords known_;
  std::deque<TimedTuner> tuners_;
  TuningProgress progress_;
  Seconds last_round_{};
  std::set<std::string> warnings_;  // By their causes.
};

}  // namespace

Result<TuningProgress> Tune(const Workloads& workloads, const TuningPlan& plan,
                            TuningTools& tools) {
  return TuningSession(plan, tools).Run(workloads);
}

}  // namespace granary
