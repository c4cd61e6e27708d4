#include "compiler/passes/flatten_rows.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "compiler/passes/rewriter.h"
#include "compiler/passes/views.h"
#include "ir/graph/extents.h"

namespace granary {
namespace {

NodeId AddAsMatrix(Rewriter& graph, NodeId x) {
  const std::span<const Expr> shape = graph.ShapeOf(x);
  return AddReshape(graph, x, {ElementCount(shape.first(shape.size() - 1)), shape.back()});
}

// The rows of a view are not evenly spaced, so finding one by its flat index takes a division. That
// is slow if the divisor is a symbolic extent.
bool HasScatteredRows(const Node& node) {
  if (ClassOf(node.op) != OpClass::kView || node.op == Op::kReshape) return false;
  return node.op == Op::kTranspose || !MentionsNoVariable(node);
}

std::optional<NodeId> FlattenMatMul(Rewriter& graph, const Node& node) {
  const Node& left = graph[node.inputs[0]];
  if (left.info.rank() == 2 || graph[node.inputs[1]].info.rank() != 2) return std::nullopt;
  if (HasScatteredRows(left)) return std::nullopt;
  const NodeId product = graph.AddLike(node, {AddAsMatrix(graph, node.inputs[0]), node.inputs[1]});
  return AddReshape(graph, product, node.info.shape);
}

std::optional<NodeId> FlattenElementwise(Rewriter& graph, const Node& node) {
  const Shape& shape = node.info.shape;
  const auto is_whole = [&](NodeId id) { return graph.ShapeOf(id) == shape; };
  const auto is_reshaped_matrix = [&](NodeId id) {
    if (graph[id].op != Op::kReshape || graph.IsFixed(id) || !is_whole(id)) return false;
    const Shape& source = graph.ShapeOf(graph[id].inputs[0]);
    return source.size() == 2 && HaveSameLastExtent(source, shape);
  };
  const auto can_flatten = [&](NodeId id) { return is_whole(id) || IsRow(graph.ShapeOf(id)); };
  if (std::ranges::none_of(node.inputs, is_reshaped_matrix) ||
      !std::ranges::all_of(node.inputs, can_flatten)) {
    return std::nullopt;
  }

  std::vector<NodeId> inputs = node.inputs;
  for (NodeId& input : inputs) {
    if (is_whole(input) || graph[input].info.rank() > 2) input = AddAsMatrix(graph, input);
  }
  return AddReshape(graph, graph.AddLike(node, inputs), shape);
}

std::optional<NodeId> FlattenNode(Rewriter& graph, const Node& node) {
  if (node.op == Op::kMatMul) return FlattenMatMul(graph, node);
  if (node.op == Op::kReshape) return AddReshape(graph, node.inputs[0], node.info.shape);
  if (ClassOf(node.op) == OpClass::kElementwise) return FlattenElementwise(graph, node);
  return std::nullopt;
}

}  // namespace

Function FlattenRows(Function function) {
  return Rewriter::Apply(std::move(function), FlattenNode);
}

}  // namespace granary
