#include "compiler/pipeline/choose_algorithms.h"

#include <optional>
#include <ranges>

namespace granary {
namespace {

// The cost model is not expected to be further off than this.
constexpr double kMaxRivalCost = 2;

AlgorithmChoice ChoiceAmong(const WinogradSteps& steps) {
  const int64_t cheapest = steps.Cheapest();
  AlgorithmChoice choice{
      .knob = {"winograd.tile", {std::from_range, std::views::keys(steps.costs)}, cheapest},
      .origin = steps.origin};
  for (const auto& [step, cost] : steps.costs) {
    if (step != cheapest && cost <= kMaxRivalCost * steps.costs.at(cheapest))
      choice.rivals.push_back(step);
  }
  return choice;
}

}  // namespace

int64_t ChooseWinogradStep(const WinogradSteps& steps, const Target& target,
                           const VariantOptions& options, AlgorithmChoices& made) {
  std::optional<int64_t> recorded;
  for (const Target& level : LevelsOf(target)) {
    const RecordKey key = RecordKey::Of(steps.shapes, level, Precision::kF32);
    const auto [entry, is_new] = made.try_emplace(key, ChoiceAmong(steps));
    AlgorithmChoice& choice = entry->second;
    choice.work += steps.costs.at(choice.knob.by_rule);
    if (recorded || !options.records || !options.records->contains(key)) continue;
    if (const Result<int64_t> step = choice.OptionIn(options.records->at(key))) {
      recorded = *step;
    } else if (is_new) {
      options.warn(Format("{}: tuning record {} is skipped, as it no longer fits: {}", steps.origin,
                          key.hash, step.error().message));
    }
  }
  return recorded.value_or(steps.Cheapest());
}

}  // namespace granary
