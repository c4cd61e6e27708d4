#include "compiler/graph/back_ends.h"

namespace granary {
namespace {

// Half of what a launch can take, which leaves room for the work that is fused with the node.
constexpr size_t kMaxGpuInputs = 256;

}  // namespace

BackEndChoice ChooseBackEnd(const Node& node, const Target& target) {
  if (node.op == Op::kExtern) return {kExternBackEnd, "--extern names it"};
  if (target.IsGpu() && ClassOf(node.op) == OpClass::kSequential)
    return {kCpuBackEnd, "each of its steps depends on the one before"};
  if (target.IsGpu() && ClassOf(node.op) != OpClass::kEffect && node.inputs.size() > kMaxGpuInputs)
    return {kCpuBackEnd, "it has more inputs than a launch can take"};
  return {BackEndOf(target)};
}

}  // namespace granary
