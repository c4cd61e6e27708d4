#include "compiler/tune/kernel_tuner.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "compiler/schedule/space/search_space.h"

namespace granary {

KernelTuner::KernelTuner(RecordKey key, const TunableKernel& kernel, TuningTools& tools)
    : key_(std::move(key)),
      kernel_(kernel),
      tools_(tools),
      search_(
          SpaceOf(kernel.planned.encoding, kernel.planned.variant.precision, kernel.planned.target),
          kernel.planned.is_stored, kernel.Context(),
          {std::from_range, std::views::transform(kernel.workload.uses, &KernelUse::variables)},
          tools.strategy, tools.seed),
      record_{.threads = kernel.workload.threads, .processor = tools.processor},
      best_speed_(tools.strategy == Strategy::kFromRule ? 1 : 0) {}

Result<Round> KernelTuner::Propose(size_t count) {
  proposed_.clear();
  if (count > 0) proposed_ = GRANARY_TRY(search_.Propose(count, tools_.cost_model));
  is_exhausted_ = count > 0 && proposed_.empty();
  return Round{kernel_,
               {std::from_range, std::views::transform(proposed_, &Candidate::variant)},
               best_speed_,
               record_.speedup,
               tools_.Left()};
}

Status KernelTuner::Learn(const RoundResult& result) {
  if (rule_seconds_ == 0) rule_seconds_ = result.rule_seconds;
  if (result.winner) {
    record_.speedup = *result.speeds[*result.winner];
    record_.choices = proposed_[*result.winner].choices;
  }
  std::vector<Measured> measured;
  double fastest = 0;
  for (const auto& [candidate, speed] : std::views::zip(proposed_, result.speeds)) {
    ++trials_;
    fastest = std::max(fastest, speed.value_or(0));
    search_.Observe(candidate.choices, speed.value_or(0));
    measured.push_back({key_.hash, candidate.features, speed.value_or(0)});
    tools_.on_trial({key_, candidate, speed});
  }
  if (fastest > kMinSpeedup * best_speed_) {
    best_speed_ = fastest;
    last_progress_ = trials_;
  }
  return measured.empty() ? Status() : tools_.cost_model.Update(measured);
}

}  // namespace granary
