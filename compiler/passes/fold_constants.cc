#include "compiler/passes/fold_constants.h"

#include <optional>
#include <utility>
#include <vector>

#include "compiler/lower/evaluate.h"
#include "compiler/passes/rewriter.h"
#include "ir/graph/extents.h"

namespace granary {
namespace {

// Evaluation is slow, and a warm build repeats it.
constexpr int64_t kMaxFoldedElements = 256;

bool IsSmall(const Shape& shape) {
  const std::optional<int64_t> count = StaticCount(shape);
  return count && *count <= kMaxFoldedElements;
}

bool MayFold(Op op) {
  switch (op) {
    case Op::kParameter:
    case Op::kConstant:
    case Op::kWeight:
    case Op::kBroadcast:  // A kernel can inline one element, but not a tensor of its copies.
    case Op::kMaxPool:    // A padded window can be large even if every tensor is small.
    case Op::kSumPool:
      return false;
    default:
      return ClassOf(op) != OpClass::kContraction;
  }
}

std::optional<NodeId> Fold(Rewriter& graph, const Node& node) {
  if (!MayFold(node.op) || !MentionsNoVariable(node) || !IsSmall(node.info.shape))
    return std::nullopt;
  std::vector<TensorData> inputs;
  for (const NodeId input : node.inputs) {
    if (graph[input].op != Op::kConstant || !IsSmall(graph.ShapeOf(input))) return std::nullopt;
    inputs.push_back(graph[input].data);
  }
  Result<TensorData> value = Evaluate(node, inputs);
  if (!value) return std::nullopt;
  return graph.Add({.op = Op::kConstant, .data = *std::move(value)});
}

}  // namespace

Function FoldConstants(Function function) { return Rewriter::Apply(std::move(function), Fold); }

}  // namespace granary
