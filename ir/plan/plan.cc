#include "ir/plan/plan.h"

#include <algorithm>

namespace granary {
namespace {

void CollectCalls(const Plan::Steps& steps, std::vector<const Plan::Step*>& calls) {
  for (const Plan::Step& step : steps) {
    if (step.action == Plan::Action::kCall) calls.push_back(&step);
    for (const Plan::Steps& body : step.bodies) CollectCalls(body, calls);
  }
}

}  // namespace

std::vector<const Plan::Step*> Plan::Calls() const {
  std::vector<const Step*> calls;
  CollectCalls(setup_steps, calls);
  CollectCalls(steps, calls);
  return calls;
}

InputVariables::InputVariables(const std::vector<Plan::Port>& inputs) {
  for (const Plan::Port& input : inputs) {
    for (const Expr& extent : input.shape) {
      if (extent.kind() == ExprKind::kVariable) names_.insert(extent.name());
    }
  }
}

bool InputVariables::Decide(std::span<const Expr> values) const {
  std::vector<std::string> mentioned;
  for (const Expr& value : values) CollectVariables(value, mentioned);
  return std::ranges::all_of(mentioned,
                             [&](const std::string& name) { return names_.contains(name); });
}

}  // namespace granary
