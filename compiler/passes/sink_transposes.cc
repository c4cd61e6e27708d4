#include "compiler/passes/sink_transposes.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/passes/patterns.h"
#include "compiler/passes/rewriter.h"
#include "compiler/passes/views.h"
#include "ir/graph/extents.h"

namespace granary {
namespace {

using Axes = std::vector<int64_t>;

Axes Inverse(const Axes& axes) {
  Axes inverse(axes.size());
  for (int64_t i = 0; i < std::ssize(axes); ++i) inverse[axes[i]] = i;
  return inverse;
}

// Reorders an attribute that has an entry for each axis, or is unused.
template <typename T>
void Untranspose(std::vector<T>& entries, const Axes& axes) {
  const std::vector<T> transposed = entries;
  for (size_t i = 0; i < transposed.size(); ++i) entries[axes[i]] = transposed[i];
}

// Counts the leading inputs that have the same layout as the node's result.
size_t CountLaidOutInputs(const Node& node) {
  if (ClassOf(node.op) == OpClass::kElementwise || node.op == Op::kConcat) {
    return node.inputs.size();
  }
  return std::min<size_t>(node.inputs.size(), 1);
}

// Returns the transpose to sink, which is the first input transpose that is computed at run time
// and is not broadcast, or else null.
const Node* FindTranspose(const Rewriter& graph, const Node& node) {
  const bool broadcasts = ClassOf(node.op) == OpClass::kElementwise;
  for (const NodeId input : std::span(node.inputs).first(CountLaidOutInputs(node))) {
    if (graph[input].op != Op::kTranspose || graph.IsFixed(input)) continue;
    if (!broadcasts || graph.ShapeOf(input) == node.info.shape) return &graph[input];
  }
  return nullptr;
}

// Returns the attributes that `node` would have before a transpose by `axes`, or nothing if it
// cannot go there or would be slower.
std::optional<Attributes> AttributesBefore(const Node& node, const Axes& axes) {
  Attributes attributes = node.attributes;
  if (ClassOf(node.op) == OpClass::kElementwise) return attributes;
  switch (node.op) {
    case Op::kBroadcast:
      if (node.info.rank() != std::ssize(axes)) return std::nullopt;
      [[fallthrough]];
    case Op::kSlice:
    case Op::kPad:
      Untranspose(attributes.shape, axes);
      Untranspose(attributes.starts, axes);
      Untranspose(attributes.steps, axes);
      Untranspose(attributes.before, axes);
      Untranspose(attributes.after, axes);
      return attributes;
    case Op::kGather:  // Only a vector of indices keeps the rank.
      if (node.info.rank() != std::ssize(axes)) return std::nullopt;
      [[fallthrough]];
    case Op::kConcat:
      attributes.axis = axes[attributes.axis];
      return attributes;
    case Op::kSoftmax:
      attributes.axis = axes[attributes.axis];
      if (attributes.axis < node.attributes.axis) return std::nullopt;
      return attributes;
    case Op::kLayerNorm:
    case Op::kRmsNorm:  // The same axes must be the trailing ones.
      if (std::any_of(axes.begin() + attributes.axis, axes.end(),
                      [&](int64_t axis) { return axis < attributes.axis; })) {
        return std::nullopt;
      }
      return attributes;
    case Op::kReduceSum:
    case Op::kReduceProduct:
    case Op::kReduceMin:
    case Op::kReduceMax:
    case Op::kReduceMean:
      for (int64_t& axis : attributes.axes) axis = axes[axis];
      std::ranges::sort(attributes.axes);
      return attributes;
    default:
      return std::nullopt;
  }
}

// Returns a value whose transpose by `axes` broadcasts like `x`.
NodeId AddInverseTranspose(Rewriter& graph, NodeId x, const Axes& axes) {
  Shape shape = graph.ShapeOf(x);
  if (shape.size() < axes.size()) {
    if (HasOneElement(shape)) return x;
    shape.insert(shape.begin(), axes.size() - shape.size(), 1);
    x = AddReshape(graph, x, shape);
  }
  return AddTranspose(graph, x, Inverse(axes));
}

// Whether `node` appends to a parameter, such as a decoder's key cache. Sinking past it would
// transpose the whole cache on its way in and again on its way out.
bool ExtendsAParameter(const Rewriter& graph, const Node& node) {
  const auto is_parameter = [&](NodeId id) {
    // These views may only give the parameter extents that were checked to equal its own.
    while (graph[id].op == Op::kReshape || graph[id].op == Op::kSlice) id = graph[id].inputs[0];
    return graph[id].op == Op::kParameter;
  };
  return node.op == Op::kConcat && std::ranges::any_of(node.inputs, is_parameter);
}

// A norm works on trailing axes. Where it would cut across the innermost axis in memory, as an
// instance norm does after a convolution, it is spelled out in reductions, which take any axes.
std::optional<NodeId> NormalizeBefore(Rewriter& graph, const Node& norm, const Node& transpose) {
  const Axes& axes = transpose.attributes.axes;
  Axes over(axes.begin() + norm.attributes.axis, axes.end());
  std::ranges::sort(over);
  NodeId x = transpose.inputs[0];
  const Shape& shape = graph.ShapeOf(x);
  if (std::all_of(shape.begin() + over.back() + 1, shape.end(), IsUnit)) return std::nullopt;

  const auto mean = [&](NodeId of) { return graph.Add(Op::kReduceMean, {of}, {.axes = over}); };
  const auto number = [&](double value) { return AddNumber(graph, norm.info.dtype, value); };
  if (norm.op == Op::kLayerNorm) x = graph.Add(Op::kSub, {x, mean(x)});
  const NodeId variance =
      graph.Add(Op::kAdd, {mean(graph.Add(Op::kMul, {x, x})), number(norm.attributes.epsilon)});
  const NodeId scale = graph.Add(Op::kDiv, {number(1), graph.Add(Op::kSqrt, {variance})});
  return AddTranspose(graph, graph.Add(Op::kMul, {x, scale}), axes);
}

std::optional<NodeId> Sink(Rewriter& graph, const Node& node) {
  if (node.op == Op::kTranspose) return AddTranspose(graph, node.inputs[0], node.attributes.axes);
  if (node.op == Op::kReshape) return AddReshape(graph, node.inputs[0], node.info.shape);

  const Node* transpose = FindTranspose(graph, node);
  if (transpose == nullptr || ExtendsAParameter(graph, node)) return std::nullopt;
  const Axes& axes = transpose->attributes.axes;
  std::optional<Attributes> attributes = AttributesBefore(node, axes);
  if (!attributes) {
    const bool is_norm = node.op == Op::kLayerNorm || node.op == Op::kRmsNorm;
    return is_norm ? NormalizeBefore(graph, node, *transpose) : std::nullopt;
  }

  std::vector<NodeId> inputs = node.inputs;
  for (NodeId& input : std::span(inputs).first(CountLaidOutInputs(node))) {
    input = AddInverseTranspose(graph, input, axes);
  }
  return AddTranspose(graph, graph.Add(node.op, inputs, *std::move(attributes)), axes);
}

}  // namespace

Function SinkTransposes(Function function) { return Rewriter::Apply(std::move(function), Sink); }

}  // namespace granary
