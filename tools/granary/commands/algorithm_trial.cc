#include "tools/granary/commands/algorithm_trial.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "support/printable.h"
#include "tools/granary/commands/model_timing.h"

namespace granary {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kMaxSittings = 3;
// Kernels' times within a model vary by about 3%.
constexpr double kMinAlgorithmSpeedup = 1.05;

struct OpenChoice {
  const TunedModel* model;  // The first that has it.
  RecordKey key;
  AlgorithmChoice choice;
};

std::vector<OpenChoice> OpenChoices(const TunedModels& models, const TuningRecords& known) {
  std::vector<OpenChoice> open;
  std::set<RecordKey> seen;
  for (const TunedModel& model : models.models) {
    if (!CanBeTimed(model)) continue;
    for (const auto& [key, choice] : model.algorithms) {
      if (!IsRecorded(key, choice, known) && !choice.rivals.empty() && seen.insert(key).second)
        open.push_back({&model, key, choice});
    }
  }
  std::ranges::stable_sort(open, std::greater(),
                           [](const OpenChoice& each) { return each.choice.work; });
  return open;
}

// Returns `best` with the fastest rival, if any beats the rule, or nothing if one cannot be timed.
std::optional<TuningRecord> TryRivals(const OpenChoice& open, TuningRecords others,
                                      TuningRecord best, const ModelTimer& timer, Seconds share) {
  others.erase(open.key);
  for (const int64_t rival : open.choice.rivals) {
    TuningRecords tried = others;
    const Choices& choices = tried[open.key].choices = {{open.choice.knob.name, rival}};
    const auto timing =
        timer.Time(*open.model, others, tried, Clock::now() + (share / open.choice.rivals.size()));
    if (!timing) return std::nullopt;
    const auto [before, after] = timing->replaced;
    // A larger filter may also slow the other kernels, by taking their place in the cache.
    if (before > after * std::max(best.speedup, kMinAlgorithmSpeedup) &&
        timing->whole.after < kMinSpeedup * timing->whole.before) {
      best.speedup = before / after;
      best.choices = choices;
    }
  }
  return best;
}

}  // namespace

Result<std::set<RecordKey>> TryAlgorithms(const TunedModels& models, const std::string& processor,
                                          const TuneOptions& options, Scheduler& scheduler,
                                          Deadline deadline) {
  TuningRecords known = GRANARY_TRY(ReadOrCreateRecords(options.output));
  const std::vector<OpenChoice> open = OpenChoices(models, options.again ? TuningRecords() : known);
  std::set<RecordKey> tried;
  std::set<const TunedModel*> untimed;
  for (size_t left = open.size(); const OpenChoice& each : open) {
    const Seconds share = (deadline - Clock::now()) / left--;
    if (untimed.contains(each.model)) continue;
    const std::optional<TuningRecord> record =
        TryRivals(each, RecordsFor(each.model->algorithms, known),
                  {.threads = options.threads, .processor = processor},
                  {options, scheduler, kMaxSittings}, share);
    if (!record) {
      untimed.insert(each.model);
      continue;
    }
    tried.insert(each.key);
    known = GRANARY_TRY(UpdateRecords(
        options.output, [&](TuningRecords& records) { records[each.key] = *record; }));
    if (record->choices.empty()) continue;
    PrintProgress(Format("{:.3f}x for {} with {}", record->speedup, Printable(each.choice.origin),
                         Print(record->choices)));
  }
  return tried;
}

}  // namespace granary
