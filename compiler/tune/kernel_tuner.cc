#include "compiler/tune/kernel_tuner.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "compiler/schedule/space/apply_record.h"

namespace granary {
namespace {

// Most candidates need only a glance. One that comes near the best gets a closer look.
constexpr RaceLength kGlance{2, 0.004};
constexpr RaceLength kCloserLook{9, 0.025};
constexpr RaceLength kConfirmation{41, 0.2};
constexpr double kNearBest = 0.88;

// Less than this is not worth a record, and may be no more than where the code lies in memory.
constexpr double kLeastGain = 1.01;
constexpr double kMostSlowdown = 50;  // Beyond that, a candidate counts as hung.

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

Status KernelTuner::Start(Contestant rule) {
  rule_ = std::move(rule);
  const RaceResult race =
      GRANARY_TRY(tools_.runner.Run({kernel_.workload, rule_, rule_, kGlance}, tools_.Left()));
  rule_seconds_ = race.RuleSeconds();
  const auto& uses = kernel_.workload.uses;
  lap_seconds_ = rule_seconds_ / std::ranges::min(uses, {}, &KernelUse::calls).calls;
  record_.processor = race.processor;
  return {};
}

std::optional<Result<RaceResult>> KernelTuner::RunRace(const Contestant& candidate,
                                                       RaceLength length) {
  const Seconds laps(2 * (length.laps + 1) * lap_seconds_);
  if (tools_.Left() < std::max(laps, Seconds(length.seconds))) return std::nullopt;
  Result<RaceResult> race =
      tools_.runner.Run({kernel_.workload, rule_, candidate, length},
                        std::min(tools_.patience + (kMostSlowdown * laps), tools_.Left()));
  if (!race && tools_.Left() < Seconds(0.01)) return std::nullopt;
  return race;
}

std::optional<Result<double>> KernelTuner::SpeedOf(const Contestant& candidate) {
  std::optional<Result<RaceResult>> race = RunRace(candidate, kGlance);
  if (race && *race && (*race)->Speed() > kNearBest * best_speed_)
    race = RunRace(candidate, kCloserLook);
  return race.transform([](const auto& run) { return run.transform(&RaceResult::Speed); });
}

// The best of many noisy speeds is too good, so the decision rests on a race of its own.
void KernelTuner::Confirm(const Candidate& candidate, const Contestant& contestant,
                          Result<double>& speed) {
  const std::optional<Result<RaceResult>> race = RunRace(contestant, kConfirmation);
  if (!race) return;
  speed = race->transform(&RaceResult::Speed);
  if (!speed || (*race)->LeastSpeed() < kLeastGain || *speed <= record_.speedup) return;
  record_.speedup = *speed;
  record_.choices = candidate.choices;
}

Status KernelTuner::RunRound(size_t count) {
  const std::vector<Candidate> candidates = GRANARY_TRY(search_.Propose(count, tools_.cost_model));
  is_exhausted_ = candidates.empty();
  const std::vector<Variant> variants(std::from_range,
                                      std::views::transform(candidates, &Candidate::variant));
  const auto contestants = GRANARY_TRY(tools_.builder.Build(kernel_, variants));

  std::vector<Result<double>> speeds;
  for (const Result<Contestant>& contestant : contestants) {
    const auto speed = contestant ? SpeedOf(*contestant) : std::unexpected(contestant.error());
    if (!speed) break;
    speeds.push_back(*speed);
  }
  if (speeds.empty()) return {};
  const auto or_zero = [](const Result<double>& speed) { return speed.value_or(0); };
  const size_t best = std::ranges::max_element(speeds, {}, or_zero) - speeds.begin();
  if (or_zero(speeds[best]) > kLeastGain * record_.speedup)
    Confirm(candidates[best], *contestants[best], speeds[best]);

  std::vector<Measured> measured;
  for (const auto& [candidate, speed] : std::views::zip(candidates, speeds)) {
    ++trials_;
    search_.Observe(candidate.choices, or_zero(speed));
    measured.push_back({key_.hash, candidate.features, or_zero(speed)});
    tools_.on_trial({key_, candidate, speed});
  }
  if (or_zero(speeds[best]) > kLeastGain * best_speed_) {
    best_speed_ = *speeds[best];
    last_progress_ = trials_;
  }
  return tools_.cost_model.Update(measured);
}

}  // namespace granary
