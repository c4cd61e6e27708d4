#include "compiler/tune/local_measurer.h"

#include <algorithm>
#include <span>

namespace granary {
namespace {

using Clock = std::chrono::steady_clock;

// Every candidate is screened with a short comparison. One that comes near the best is measured for
// longer.
constexpr ComparisonLength kScreening{2, 0.004};
constexpr ComparisonLength kRefinement{9, 0.025};
constexpr ComparisonLength kConfirmation{41, 0.2};
constexpr double kNearBest = 0.88;
constexpr double kMaxSlowdown = 50;  // A candidate this much slower counts as hung.
// The machine is too noisy if the rule's schedule seems this much faster or slower than itself.
constexpr double kMaxNoise = 1.2;

// The comparisons of one round.
struct Comparisons {
  Seconds Left() const {
    return stop.stop_requested() ? Seconds(0) : Seconds(deadline - Clock::now());
  }

  // Times the rule's schedule against itself. This must succeed before any other call.
  Status Calibrate(RoundResult& result) {
    const Workload& workload = round.kernel.workload;
    const auto is_steady = [](const ComparisonResult& run) {
      return run.Speed() < kMaxNoise && run.Speed() > 1 / kMaxNoise;
    };
    ComparisonResult run = GRANARY_TRY(runner.Run({workload, rule, rule, kScreening}, Left()));
    if (!is_steady(run)) run = GRANARY_TRY(runner.Run({workload, rule, rule, kRefinement}, Left()));
    result.is_noisy = !is_steady(run);
    if (result.is_noisy) return Fail("the machine is too noisy");
    result.rule_seconds = run.RuleSeconds();
    sample_seconds =
        run.RuleSeconds() / std::ranges::min(workload.uses, {}, &KernelUse::calls).calls;
    return {};
  }

  // These two return nothing if too little time is left.
  std::optional<Result<ComparisonResult>> Compare(const CompiledVariant& candidate,
                                                  ComparisonLength length) const {
    const Seconds expected(2 * (length.samples + 1) * sample_seconds);
    if (Left() < std::max(expected, Seconds(length.seconds))) return std::nullopt;
    Result<ComparisonResult> result =
        runner.Run({round.kernel.workload, rule, candidate, length},
                   std::min(grace_period + (kMaxSlowdown * expected), Left()));
    if (!result && Left() < Seconds(0.01)) return std::nullopt;
    return result;
  }

  std::optional<Result<double>> SpeedOf(const CompiledVariant& candidate) const {
    std::optional<Result<ComparisonResult>> result = Compare(candidate, kScreening);
    if (result && *result && (*result)->Speed() > kNearBest * round.best_speed)
      result = Compare(candidate, kRefinement);
    return result.transform(
        [](const auto& run) { return run.transform(&ComparisonResult::Speed); });
  }

  void Measure(std::span<const Result<CompiledVariant>> candidates, RoundResult& result) const {
    std::vector<Result<double>>& speeds = result.speeds;
    for (const Result<CompiledVariant>& compiled : candidates) {
      const auto speed = compiled ? SpeedOf(*compiled) : std::unexpected(compiled.error());
      if (!speed) break;
      speeds.push_back(*speed);
    }
    const auto best =
        std::ranges::max_element(speeds, {}, [](const Result<double>& x) { return x.value_or(0); });
    if (best == speeds.end() || best->value_or(0) <= kMinSpeedup * round.recorded_speed) return;

    // The maximum of many noisy measurements is biased upwards, so a fresh and longer comparison
    // decides whether to record the candidate, and replaces its speed.
    const size_t index = best - speeds.begin();
    const auto confirmation = Compare(*candidates[index], kConfirmation);
    if (!confirmation) return;
    *best = confirmation->transform(&ComparisonResult::Speed);
    if (*best && (*confirmation)->SpeedLowerBound() >= kMinSpeedup && **best > round.recorded_speed)
      result.winner = index;
  }

  const Round& round;
  const CompiledVariant& rule;
  Runner& runner;
  Deadline deadline;
  Seconds grace_period;
  const std::stop_token& stop;
  double sample_seconds = 0;  // The estimated time of one call for each use.
};

}  // namespace

Result<RoundResult> LocalMeasurer::Run(const Round& round, const std::stop_token& stop) {
  const Clock::time_point start = Clock::now();
  GRANARY_TRY(runner_.Start());
  std::vector<Variant> variants{round.kernel.planned.variant};
  variants.append_range(round.candidates);
  const auto built = GRANARY_TRY(builder_.Build(round.kernel, variants));

  RoundResult result;
  const Status measured = built.front().and_then([&](const CompiledVariant& rule) {
    Comparisons comparisons{round, rule, runner_, start + round.limit, grace_period_, stop};
    return comparisons.Calibrate(result).transform(
        [&] { comparisons.Measure(std::span(built).subspan(1), result); });
  });
  if (!measured) result.problem = measured.error().message;
  result.length = Clock::now() - start;
  return result;
}

}  // namespace granary
