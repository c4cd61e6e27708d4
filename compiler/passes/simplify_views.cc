#include "compiler/passes/simplify_views.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/passes/rewriter.h"
#include "compiler/passes/views.h"
#include "ir/graph/extents.h"
#include "ir/graph/graph.h"

namespace granary {
namespace {

bool ChangesNothing(const Rewriter& graph, const Node& node) {
  if (node.inputs.empty() || graph[node.inputs[0]].info != node.info) return false;
  switch (node.op) {
    case Op::kCopy:
    case Op::kCast:
    case Op::kConcat:
    case Op::kPad:
      return true;
    case Op::kSlice:
      return std::ranges::all_of(node.attributes.steps, [](int64_t step) { return step == 1; });
    default:
      return false;
  }
}

// A gather at one constant index is a view.
std::optional<NodeId> SliceInsteadOfGather(Rewriter& graph, const Node& gather) {
  const Node& indices = graph[gather.inputs[1]];
  Shape shape = graph.ShapeOf(gather.inputs[0]);
  const int64_t axis = gather.attributes.axis;
  const int64_t extent = shape[axis].AsInteger().value_or(0);  // A symbolic extent may be 0.
  if (indices.op != Op::kConstant || !HasOneElement(indices.info.shape) ||
      !IsSigned(indices.info.dtype)) {
    return std::nullopt;
  }
  const int64_t index = ReadScalar(indices.info.dtype, indices.data.bytes.view, 0).integer;
  if (index < -extent || index >= extent) return std::nullopt;

  std::vector<Expr> starts(shape.size());
  starts[axis] = index < 0 ? index + extent : index;
  shape[axis] = 1;
  const Attributes attributes{
      .shape = shape, .starts = starts, .steps = std::vector<int64_t>(shape.size(), 1)};
  return AddReshape(graph, graph.Add(Op::kSlice, {gather.inputs[0]}, attributes),
                    gather.info.shape);
}

std::optional<NodeId> BroadcastAfterwards(Rewriter& graph, const Node& elementwise) {
  // An operation on an empty tensor cannot fault, but one on the source of its broadcast could.
  const bool may_be_empty = StaticCount(elementwise.info.shape).value_or(0) == 0;
  if (may_be_empty && MayFault(elementwise)) return std::nullopt;
  std::vector<NodeId> inputs = elementwise.inputs;
  for (NodeId& input : inputs) input = AddUnbroadcast(graph, input);
  if (inputs == elementwise.inputs) return std::nullopt;
  return AddBroadcast(graph, graph.AddLike(elementwise, inputs), elementwise.info.shape);
}

std::optional<NodeId> Simplify(Rewriter& graph, const Node& node) {
  if (ChangesNothing(graph, node)) return node.inputs[0];
  if (node.op == Op::kBitCast && graph[node.inputs[0]].op == Op::kBitCast) {
    const NodeId source = graph[node.inputs[0]].inputs[0];
    if (graph[source].info == node.info) return source;
  }
  if (ClassOf(node.op) == OpClass::kElementwise) return BroadcastAfterwards(graph, node);
  switch (node.op) {
    case Op::kReshape:
      return AddReshape(graph, node.inputs[0], node.info.shape);
    case Op::kTranspose:
      return AddTranspose(graph, node.inputs[0], node.attributes.axes);
    case Op::kBroadcast:
      return AddBroadcast(graph, node.inputs[0], node.info.shape);
    case Op::kGather:
      return SliceInsteadOfGather(graph, node);
    default:
      return std::nullopt;
  }
}

bool MovesOnlyUnitAxes(const Rewriter& graph, const Node& transpose) {
  const Shape& source = graph.ShapeOf(transpose.inputs[0]);
  std::vector<int64_t> axes = transpose.attributes.axes;
  std::erase_if(axes, [&](int64_t axis) { return IsUnit(source[axis]); });
  return std::ranges::is_sorted(axes);
}

std::optional<NodeId> ReshapeIfFree(Rewriter& graph, const Node& node) {
  const bool is_free =
      node.op == Op::kReshape || (node.op == Op::kTranspose && MovesOnlyUnitAxes(graph, node));
  if (!is_free) return std::nullopt;
  return AddReshape(graph, node.inputs[0], node.info.shape);
}

}  // namespace

Function SimplifyViews(Function function) { return Rewriter::Apply(std::move(function), Simplify); }

Function ReshapeUnitTransposes(Function function) {
  return Rewriter::Apply(std::move(function), ReshapeIfFree);
}

}  // namespace granary
