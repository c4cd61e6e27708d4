#include "ir/plan/plan.h"

#include <algorithm>
#include <map>

namespace granary {
namespace {

void CollectCalls(const Plan::Steps& steps, std::vector<const Plan::Step*>& calls) {
  for (const Plan::Step& step : steps) {
    if (step.action == Plan::Action::kCall) calls.push_back(&step);
    for (const Plan::Steps& body : step.bodies) CollectCalls(body, calls);
  }
}

void CountAssignments(const Plan::Steps& steps, std::map<std::string, int64_t>& counts) {
  for (const Plan::Step& step : steps) {
    const bool is_loop = step.action == Plan::Action::kScan || step.action == Plan::Action::kWhile;
    if (is_loop || step.action == Plan::Action::kAssign || step.action == Plan::Action::kBind)
      ++counts[step.values[0].name()];
    for (const Plan::Steps& body : step.bodies) CountAssignments(body, counts);
  }
}

}  // namespace

std::vector<const Plan::Step*> Plan::Calls() const {
  std::vector<const Step*> calls;
  CollectCalls(setup_steps, calls);
  CollectCalls(steps, calls);
  return calls;
}

InputVariables::InputVariables(const Plan& plan) {
  const auto add_names = [&](const Plan::Port& port) {
    for (const Expr& extent : port.shape) {
      if (extent.kind() == ExprKind::kVariable) names_.insert(extent.name());
    }
  };
  for (const Plan::Port& input : plan.inputs) add_names(input);
  for (const Plan::State& tensor : plan.state) add_names(tensor.current);
  std::map<std::string, int64_t> assignments;
  CountAssignments(plan.steps, assignments);
  for (const Plan::Step& step : plan.steps) {
    if (step.action != Plan::Action::kAssign) continue;
    const std::string& name = step.values[0].name();
    if (assignments[name] == 1 && !names_.contains(name) && Decide({&step.values[1], 1}))
      derived_.insert(name);
  }
}

bool InputVariables::Decide(std::span<const Expr> values) const {
  return std::ranges::all_of(values, [&](const Expr& value) {
    if (value.kind() != ExprKind::kVariable) return Decide(value.operands());
    return names_.contains(value.name()) || derived_.contains(value.name());
  });
}

}  // namespace granary
