#include "tools/granary/commands/record_trial.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "tools/granary/commands/model_timing.h"

namespace granary {
namespace {

using Clock = std::chrono::steady_clock;
using Timings = std::vector<std::pair<const TunedModel*, ModelTiming>>;

constexpr size_t kMaxSittings = 15;

std::vector<RecordKey> AllKeysOf(const TunedModel& model) {
  std::vector<RecordKey> keys = model.kernels;
  keys.append_range(std::views::keys(model.algorithms));
  return keys;
}

class RecordTrial {
 public:
  RecordTrial(const std::set<RecordKey>& fresh, const TuneOptions& options, Scheduler& scheduler)
      : fresh_(fresh), options_(options), timer_{options, scheduler, kMaxSittings} {}

  Result<TrialOutcome> Run(const TunedModels& models, Deadline deadline) && {
    records_ = GRANARY_TRY(ReadRecords(options_.output));
    std::vector<const TunedModel*> affected;
    for (const TunedModel& model : models.models) {
      if (!Withdrawable(AllKeysOf(model)).empty() && CanBeTimed(model)) affected.push_back(&model);
    }

    std::map<RecordKey, double> savings;
    std::vector<const TunedModel*> timed;
    for (const auto& [model, timing] :
         Time(affected, models.algorithm_records, Clock::now() + ((deadline - Clock::now()) / 2))) {
      timed.push_back(model);
      for (const auto& [key, times] : timing.kernels) savings[key] += times.before - times.after;
    }
    std::vector<RecordKey> losers;
    for (const auto& [key, saving] : savings) {
      if (saving <= 0) losers.push_back(key);
    }
    GRANARY_TRY(Withdraw(losers));

    TimePair total;
    for (const auto& [model, timing] : Time(timed, {}, deadline)) {
      const auto [by_rule, tuned] = timing.whole;
      const bool is_undone = tuned > by_rule && !Withdrawable(AllKeysOf(*model)).empty();
      if (is_undone) GRANARY_TRY(Withdraw(AllKeysOf(*model)));
      total = {total.before + by_rule, total.after + (is_undone ? by_rule : tuned)};
      ++outcome_.models;
    }
    if (total.after > 0) outcome_.speedup = total.before / total.after;
    return outcome_;
  }

 private:
  std::set<RecordKey> Withdrawable(const std::vector<RecordKey>& keys) const {
    std::set<RecordKey> found;
    for (const RecordKey& key : keys) {
      if (fresh_.contains(key) && records_.contains(key) && !records_.at(key).choices.empty())
        found.insert(key);
    }
    return found;
  }

  Status Withdraw(const std::vector<RecordKey>& keys) {
    const std::set<RecordKey> withdrawn = Withdrawable(keys);
    outcome_.withdrawn.insert_range(withdrawn);
    records_ = GRANARY_TRY(UpdateRecords(options_.output, [&](TuningRecords& records) {
      for (const RecordKey& key : withdrawn) {
        const TuningRecord& own = records_.at(key);
        if (records.contains(key) && records.at(key) == own)
          records[key] = {.threads = own.threads, .processor = own.processor};
      }
    }));
    return {};
  }

  // Each model gets an equal share of the time that is left.
  Timings Time(const std::vector<const TunedModel*>& models, const TuningRecords& before,
               Deadline deadline) const {
    Timings timings;
    for (size_t left = models.size(); const TunedModel* model : models) {
      const Deadline own = Clock::now() + ((deadline - Clock::now()) / left--);
      if (const auto timing = timer_.Time(*model, before, records_, own))
        timings.emplace_back(model, *timing);
    }
    return timings;
  }

  const std::set<RecordKey>& fresh_;
  const TuneOptions& options_;
  ModelTimer timer_;
  TuningRecords records_;
  TrialOutcome outcome_;
};

}  // namespace

Result<TrialOutcome> TryRecordsInModels(const TunedModels& models, const std::set<RecordKey>& fresh,
                                        const TuneOptions& options, Scheduler& scheduler,
                                        Deadline deadline) {
  return RecordTrial(fresh, options, scheduler).Run(models, deadline);
}

}  // namespace granary
