// Two copies of one build differ in speed for as long as they are loaded, by where their pages lie.
// So a *sitting* loads new copies of both builds, and the result is the median of several.

#include "tools/granary/commands/model_timing.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <random>
#include <ranges>
#include <set>
#include <utility>

#include "compiler/driver/compile.h"
#include "compiler/driver/model_build.h"
#include "ir/expr/arithmetic.h"
#include "support/median.h"
#include "support/temporary_folder.h"
#include "tools/model_io/loaded_model.h"

namespace granary {
namespace {

using Clock = std::chrono::steady_clock;
using Inputs = std::vector<TensorData>;
using KernelTimes = std::map<RecordKey, double>;

constexpr int kMaxTurns = 7;
// A turn starts with a run that is not timed, in which the other build's threads go to sleep.
constexpr int kRunsPerTurn = 2;

// Integers are ones, which suit masks and indices alike.
Result<Inputs> SyntheticInputs(const LoadedModel& model, const FixedDims& size) {
  std::mt19937 random(1);
  Inputs inputs;
  for (auto [name, dtype, shape, axis_names] : model.Inputs()) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] >= 0) continue;
      if (!size.contains(axis_names[axis])) return Fail("'{}' has no size", axis_names[axis]);
      shape[axis] = size.at(axis_names[axis]);
    }
    const int64_t count = std::ranges::fold_left(shape, int64_t{1}, std::multiplies());
    std::string bytes(count * ByteSize(dtype), '\0');
    for (int64_t i = 0; i < count; ++i) {
      const double value = IsFloat(dtype) ? std::uniform_real_distribution()(random) : 1;
      WriteScalar(dtype, bytes.data(), i, Expr::Number(dtype, value).value());
    }
    inputs.push_back({dtype, shape, SharedBytes::Own(std::move(bytes))});
  }
  return inputs;
}

struct CompiledModel {
  static Result<CompiledModel> Of(const TunedModel& model, const TuningRecords& records,
                                  Scheduler& scheduler) {
    TemporaryFolder folder = GRANARY_TRY(TemporaryFolder::Create());
    const ModelSource source = model.SourceWith(records);
    const ImportedModel imported = GRANARY_TRY(source.Import());
    GRANARY_TRY(Compile(imported, source, {"model", folder.path()}, scheduler));
    return CompiledModel{std::move(folder), KeysOf(GRANARY_TRY(OptimizeAndPlan(imported, source)))};
  }

  TemporaryFolder folder;
  // Records may merge or part kernels that share weights, which changes their numbers.
  std::vector<RecordKey> keys;
};

// One side of a sitting.
struct Build {
  static Result<Build> Load(const CompiledModel& compiled, int threads) {
    const TemporaryFolder copy = GRANARY_TRY(TemporaryFolder::Create());
    std::error_code failure;
    std::filesystem::copy(compiled.folder.path(), copy.path(), failure);
    if (failure) return Fail("cannot copy it to {}: {}", copy.path().string(), failure.message());
    return Build{GRANARY_TRY(LoadedModel::Load(copy.path(), "model", threads)), compiled.keys};
  }

  Status TakeTurn(const std::vector<Inputs>& runs) {
    double whole = 0;
    KernelTimes times;
    calls.clear();
    for (const Inputs& inputs : runs) {
      whole += Median(GRANARY_TRY(model.Time(inputs, kRunsPerTurn)));
      for (const LoadedModel::KernelCall& call : GRANARY_TRY(model.Profile(inputs))) {
        times[keys.at(call.kernel)] += call.milliseconds;
        calls.insert(keys.at(call.kernel));
      }
    }
    wholes.push_back(whole);
    for (const auto& [key, milliseconds] : times) kernels[key].push_back(milliseconds);
    return {};
  }

  // Returns each turn's time in the kernels that `other` does not call as often.
  std::vector<double> ReplacedIn(const Build& other) const {
    std::vector<double> totals(wholes.size());
    for (const auto& [key, times] : kernels) {
      if (calls.count(key) != other.calls.count(key))
        std::ranges::transform(totals, times, totals.begin(), std::plus());
    }
    return totals;
  }

  LoadedModel model;
  std::vector<RecordKey> keys;
  std::vector<double> wholes;
  std::map<RecordKey, std::vector<double>> kernels;
  std::multiset<RecordKey> calls;
};

// Each pair of times was taken together, so their ratio cancels a slow spell of the machine.
TimePair Summarize(const std::vector<double>& before, const std::vector<double>& after) {
  std::vector<double> ratios;
  for (const auto& [a, b] : std::views::zip(before, after)) ratios.push_back(a > 0 ? b / a : 1);
  return {Median(before), Median(before) * Median(ratios)};
}

TimePair Summarize(const std::vector<TimePair>& sittings) {
  return Summarize({std::from_range, std::views::transform(sittings, &TimePair::before)},
                   {std::from_range, std::views::transform(sittings, &TimePair::after)});
}

Result<ModelTiming> TimeSittings(const ModelTimer& timer, const TunedModel& model,
                                 const TuningRecords& old_records, const TuningRecords& new_records,
                                 Deadline deadline) {
  const auto old_model = GRANARY_TRY(CompiledModel::Of(model, old_records, timer.scheduler));
  const auto new_model = GRANARY_TRY(CompiledModel::Of(model, new_records, timer.scheduler));
  const std::vector<FixedDims>& sizes = timer.options.sizes;

  std::vector<TimePair> wholes;
  std::vector<TimePair> replaced;
  std::map<RecordKey, std::vector<TimePair>> kernels;
  Seconds last_sitting{};
  while (wholes.empty() ||
         (wholes.size() < timer.most_sittings && Clock::now() + last_sitting < deadline)) {
    const Clock::time_point start = Clock::now();
    Build before = GRANARY_TRY(Build::Load(old_model, timer.options.threads));
    Build after = GRANARY_TRY(Build::Load(new_model, timer.options.threads));
    std::vector<Inputs> runs;
    for (const FixedDims& size : sizes.empty() ? std::vector<FixedDims>(1) : sizes)
      runs.push_back(GRANARY_TRY(SyntheticInputs(after.model, size)));
    // A slow model takes fewer turns, to leave time for more sittings.
    const Deadline end =
        Clock::now() + ((deadline - Clock::now()) / (timer.most_sittings - wholes.size()));
    for (int turn = 0; turn < kMaxTurns && (turn == 0 || Clock::now() < end); ++turn) {
      GRANARY_TRY(before.TakeTurn(runs));
      GRANARY_TRY(after.TakeTurn(runs));
    }
    wholes.push_back(Summarize(before.wholes, after.wholes));
    replaced.push_back(Summarize(before.ReplacedIn(after), after.ReplacedIn(before)));
    for (const auto& [key, times] : before.kernels) {
      if (after.kernels.contains(key))
        kernels[key].push_back(Summarize(times, after.kernels.at(key)));
    }
    last_sitting = Clock::now() - start;
  }
  ModelTiming timing{Summarize(wholes), Summarize(replaced)};
  for (const auto& [key, sittings] : kernels) timing.kernels[key] = Summarize(sittings);
  return timing;
}

}  // namespace

std::optional<ModelTiming> ModelTimer::Time(const TunedModel& model, const TuningRecords& before,
                                            const TuningRecords& after, Deadline deadline) const {
  if (Clock::now() >= deadline) return std::nullopt;
  Result<ModelTiming> timing = TimeSittings(*this, model, before, after, deadline);
  if (timing) return *std::move(timing);
  PrintWarning(Format("{} was not timed as a whole: {}", model.source.path.string(),
                      timing.error().message));
  return std::nullopt;
}

}  // namespace granary
