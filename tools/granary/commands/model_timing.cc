// Two copies of one build differ in speed for as long as they are loaded, by where their pages lie.
// So a *sitting* compiles and loads both builds afresh, and the result is the median of several.

#include "tools/granary/commands/model_timing.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <random>
#include <ranges>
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

constexpr int kMaxSittings = 15;
constexpr int kTurns = 7;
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

// One side of a sitting.
struct Build {
  static Result<Build> Load(const ModelSource& source, int threads, Scheduler& scheduler) {
    const TemporaryFolder folder = GRANARY_TRY(TemporaryFolder::Create());
    GRANARY_TRY(Compile(source, {"model", folder.path()}, scheduler));
    return Build{GRANARY_TRY(LoadedModel::Load(folder.path(), "model", threads))};
  }

  Status TakeTurn(const std::vector<Inputs>& runs, const std::vector<RecordKey>& keys) {
    double whole = 0;
    KernelTimes times;
    for (const Inputs& inputs : runs) {
      whole += Median(GRANARY_TRY(model.Time(inputs, kRunsPerTurn)));
      for (const LoadedModel::KernelCall& call : GRANARY_TRY(model.Profile(inputs)))
        times[keys.at(call.kernel)] += call.milliseconds;
    }
    wholes.push_back(whole);
    for (const auto& [key, milliseconds] : times) kernels[key].push_back(milliseconds);
    return {};
  }

  LoadedModel model;
  std::vector<double> wholes;
  std::map<RecordKey, std::vector<double>> kernels;
};

// Each pair of times was taken together, so their ratio cancels a slow spell of the machine.
Latencies Summarize(const std::vector<double>& by_rule, const std::vector<double>& tuned) {
  std::vector<double> ratios;
  for (const auto& [a, b] : std::views::zip(by_rule, tuned)) ratios.push_back(a > 0 ? b / a : 1);
  return ratios.empty() ? Latencies{}
                        : Latencies{Median(by_rule), Median(by_rule) * Median(ratios)};
}

Latencies Summarize(const std::vector<Latencies>& sittings) {
  return Summarize({std::from_range, std::views::transform(sittings, &Latencies::by_rule)},
                   {std::from_range, std::views::transform(sittings, &Latencies::tuned)});
}

}  // namespace

Result<std::optional<ModelTiming>> TimeModel(const TunedModel& model, const TuningRecords& records,
                                             const TuneOptions& options, Scheduler& scheduler,
                                             Deadline deadline) {
  ModelSource tuned_source = model.source;
  tuned_source.variants.records = std::make_shared<TuningRecords>(records);
  // Records may merge or part kernels that share weights, which changes their numbers.
  const std::vector<RecordKey> tuned_keys =
      KeysOf(GRANARY_TRY(OptimizeAndPlan(GRANARY_TRY(tuned_source.Import()), tuned_source)));

  std::vector<Latencies> wholes;
  std::map<RecordKey, std::vector<Latencies>> kernels;
  Seconds last_sitting{};
  while (wholes.size() < kMaxSittings && Clock::now() + last_sitting < deadline) {
    const Clock::time_point start = Clock::now();
    Build by_rule = GRANARY_TRY(Build::Load(model.source, options.threads, scheduler));
    Build tuned = GRANARY_TRY(Build::Load(tuned_source, options.threads, scheduler));
    std::vector<Inputs> runs;
    for (const FixedDims& size : options.sizes.empty() ? std::vector<FixedDims>(1) : options.sizes)
      runs.push_back(GRANARY_TRY(SyntheticInputs(tuned.model, size)));
    // A slow model takes fewer turns, to leave time for more sittings.
    const Deadline end =
        Clock::now() + ((deadline - Clock::now()) / (kMaxSittings - wholes.size()));
    for (int turn = 0; turn < kTurns && (turn == 0 || Clock::now() < end); ++turn) {
      GRANARY_TRY(by_rule.TakeTurn(runs, model.kernels));
      GRANARY_TRY(tuned.TakeTurn(runs, tuned_keys));
    }
    wholes.push_back(Summarize(by_rule.wholes, tuned.wholes));
    for (const auto& [key, times] : by_rule.kernels)
      kernels[key].push_back(Summarize(times, tuned.kernels[key]));
    last_sitting = Clock::now() - start;
  }
  if (wholes.empty()) return std::nullopt;
  ModelTiming timing{Summarize(wholes)};
  for (const auto& [key, sittings] : kernels) timing.kernels[key] = Summarize(sittings);
  return timing;
}

}  // namespace granary
