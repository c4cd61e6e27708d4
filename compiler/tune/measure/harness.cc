#include "compiler/tune/measure/harness.h"

#include <utility>

#include "ir/graph/canonical.h"

namespace granary {

LinkInput HarnessOf(KernelObject kernel, const KernelUse& use, const Target& target) {
  Plan plan;
  Plan::Step call{.action = Plan::Action::kCall, .origin = "the kernel"};
  for (int64_t i = 0; i < std::ssize(use.parameters); ++i) {
    plan.inputs.push_back({Format("input{}", i), DType::kU8, {Expr::Variable(Format("n{}", i))}});
    call.arguments.push_back({Plan::Space::kInput, i});
  }
  call.arguments.push_back({Plan::Space::kOutput, 0});
  for (size_t i = 0; i < use.variables.size(); ++i) call.values.push_back(NumberedVariable(i));

  const Expr result_bytes = Expr::Variable("result_bytes");
  plan.outputs.push_back({"result", DType::kU8, {result_bytes}});
  plan.inputs.push_back({"sizes", DType::kU8, {0, result_bytes}});
  plan.inputs.back().shape.append_range(call.values);
  plan.steps.push_back(std::move(call));
  return {std::string(kHarnessName), target, std::move(plan), {std::move(kernel)}};
}

}  // namespace granary
