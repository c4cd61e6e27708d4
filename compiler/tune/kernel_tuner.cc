#include "compiler/tune/kernel_tuner.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "compiler/schedule/space/search_space.h"

namespace granary {
namespace {

// Every candidate is screened with a short comparison. One that comes near the best is measured for
// longer.
constexpr ComparisonLength kScreening{2, 0.004};
constexpr ComparisonLength kRefinement{9, 0.025};
constexpr ComparisonLength kConfirmation{41, 0.2};
constexpr double kNearBest = 0.88;

// A smaller speedup is not worth a record, and may be due only to the code's placement in memory.
constexpr double kMinSpeedup = 1.01;
constexpr double kMaxSlowdown = 50;  // A candidate this much slower counts as hung.

}  // namespace

KernelTuner::KernelTuner(RecordKey key, const TunableKernel& kernel, TuningTools& tools)
    : key_(std::move(key)),
      kernel_(kernel),
      tools_(tools),
      search_(
          SpaceOf(kernel.planned.encoding, kernel.planned.variant.precision, kernel.planned.target),
          kernel.planned.is_stored, kernel.Context(), tools.strategy, tools.seed),
      record_{.threads = kernel.workload.threads},
      best_speed_(tools.strategy == Strategy::kFromRule ? 1 : 0) {}

Status KernelTuner::Start(CompiledVariant rule) {
  rule_ = std::move(rule);
  const ComparisonResult result =
      GRANARY_TRY(tools_.runner.Run({kernel_.workload, rule_, rule_, kScreening}, tools_.Left()));
  rule_seconds_ = result.RuleSeconds();
  const auto& uses = kernel_.workload.uses;
  sample_seconds_ = rule_seconds_ / std::ranges::min(uses, {}, &KernelUse::calls).calls;
  record_.processor = result.processor;
  return {};
}

std::optional<Result<ComparisonResult>> KernelTuner::RunComparison(const CompiledVariant& candidate,
                                                                   ComparisonLength length) {
  const Seconds expected(2 * (length.samples + 1) * sample_seconds_);
  if (tools_.Left() < std::max(expected, Seconds(length.seconds))) return std::nullopt;
  Result<ComparisonResult> result =
      tools_.runner.Run({kernel_.workload, rule_, candidate, length},
                        std::min(tools_.grace_period + (kMaxSlowdown * expected), tools_.Left()));
  if (!result && tools_.Left() < Seconds(0.01)) return std::nullopt;
  return result;
}

std::optional<Result<double>> KernelTuner::SpeedOf(const CompiledVariant& candidate) {
  std::optional<Result<ComparisonResult>> result = RunComparison(candidate, kScreening);
  if (result && *result && (*result)->Speed() > kNearBest * best_speed_)
    result = RunComparison(candidate, kRefinement);
  return result.transform([](const auto& run) { return run.transform(&ComparisonResult::Speed); });
}

// The maximum of many noisy measurements is biased upwards, so a fresh and longer comparison
// decides whether to record the candidate. Its result replaces `speed`.
void KernelTuner::Confirm(const Candidate& candidate, const CompiledVariant& compiled,
                          Result<double>& speed) {
  const std::optional<Result<ComparisonResult>> result = RunComparison(compiled, kConfirmation);
  if (!result) return;
  speed = result->transform(&ComparisonResult::Speed);
  if (!speed || (*result)->SpeedLowerBound() < kMinSpeedup || *speed <= record_.speedup) return;
  record_.speedup = *speed;
  record_.choices = candidate.choices;
}

Status KernelTuner::RunRound(size_t count) {
  const std::vector<Candidate> candidates = GRANARY_TRY(search_.Propose(count, tools_.cost_model));
  is_exhausted_ = candidates.empty();
  const std::vector<Variant> variants(std::from_range,
                                      std::views::transform(candidates, &Candidate::variant));
  const auto built = GRANARY_TRY(tools_.builder.Build(kernel_, variants));

  std::vector<Result<double>> speeds;
  for (const Result<CompiledVariant>& compiled : built) {
    const auto speed = compiled ? SpeedOf(*compiled) : std::unexpected(compiled.error());
    if (!speed) break;
    speeds.push_back(*speed);
  }
  if (speeds.empty()) return {};
  const auto or_zero = [](const Result<double>& speed) { return speed.value_or(0); };
  const size_t best = std::ranges::max_element(speeds, {}, or_zero) - speeds.begin();
  if (or_zero(speeds[best]) > kMinSpeedup * record_.speedup)
    Confirm(candidates[best], *built[best], speeds[best]);

  std::vector<Measured> measured;
  for (const auto& [candidate, speed] : std::views::zip(candidates, speeds)) {
    ++trials_;
    search_.Observe(candidate.choices, or_zero(speed));
    measured.push_back({key_.hash, candidate.features, or_zero(speed)});
    tools_.on_trial({key_, candidate, speed});
  }
  if (or_zero(speeds[best]) > kMinSpeedup * best_speed_) {
    best_speed_ = *speeds[best];
    last_progress_ = trials_;
  }
  return tools_.cost_model.Update(measured);
}

}  // namespace granary
