#include "compiler/fusion/kernel_work.h"

#include <utility>
#include <vector>

#include "ir/expr/simplify.h"
#include "ir/graph/canonical.h"

namespace granary {
namespace {

Expr OperationsOf(const Function& kernel, const Node& node) {
  const auto input = [&](size_t index) -> const Shape& {
    return kernel[node.inputs[index]].info.shape;
  };
  const Expr elements = ElementCount(node.info.shape);
  switch (node.op) {
    case Op::kMatMul:
    case Op::kQuantizedMatMul:
      return 2 * elements * input(0).back();
    case Op::kConv:
      return 2 * elements * ElementCount(std::span(input(1)).first(input(1).size() - 1));
    case Op::kAttention:
      return 2 * (ElementCount(input(0)) + elements) * input(1).back();
    case Op::kIntoTiles:
      return 4 * elements * input(1)[1];
    case Op::kFromTiles:
      return 2 * (ElementCount(input(0)) * input(1)[0] + elements * input(1)[1]);
    case Op::kMaxPool:
    case Op::kSumPool:
      return elements * ElementCount(ToShape(node.attributes.window));
    default:
      if (ClassOf(node.op) == OpClass::kReduction) return ElementCount(input(0));
      return ClassOf(node.op) == OpClass::kElementwise ? elements : 0;
  }
}

}  // namespace

KernelWork WorkOf(const Function& kernel) {
  Expr operations;
  std::vector<const Node*> touched;  // For each node, the one whose size says how much is read.
  for (const Node& node : kernel.nodes) {
    operations = operations + OperationsOf(kernel, node);
    touched.push_back(&node);
    if (IsGather(node.op)) touched[node.inputs[0]] = &node;
    // Its last two inputs are read only by the rare fallback to a direct convolution.
    if (node.op == Op::kFromTiles) touched[node.inputs[3]] = touched[node.inputs[4]] = nullptr;
  }
  Expr bytes;
  for (const std::vector<NodeId>& buffers : {kernel.Parameters(), kernel.results}) {
    for (const NodeId id : buffers) {
      if (touched[id] == nullptr) continue;
      bytes = bytes + ElementCount(touched[id]->info.shape) * ByteSize(kernel[id].info.dtype);
    }
  }

  const Bindings numbered = ToNumbered(CanonicalVariables(kernel));
  return {Simplify(Substitute(operations, numbered)), Simplify(Substitute(bytes, numbered))};
}

}  // namespace granary
