#include "compiler/partition/back_ends.h"

namespace granary {
namespace {

// This is a quarter of a launch's limit on arguments, since each input may bring a symbolic
// variable and fusion adds the inputs of other nodes.
constexpr size_t kMaxGpuInputs = 128;

}  // namespace

BackEndChoice ChooseBackEnd(const Node& node, const Target& target) {
  if (node.op == Op::kExtern) return {kExternBackEnd, "--extern names it"};
  if (target.IsGpu() && ClassOf(node.op) == OpClass::kSequential && !HasParallelAlgorithm(node.op))
    return {kCpuBackEnd, "each of its steps depends on the one before"};
  if (target.IsGpu() && ClassOf(node.op) != OpClass::kEffect && node.inputs.size() > kMaxGpuInputs)
    return {kCpuBackEnd, "it has more inputs than a launch can take"};
  return {BackEndOf(target)};
}

}  // namespace granary
