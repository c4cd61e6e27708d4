#include "compiler/passes/decoding.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "compiler/passes/views.h"
#include "ir/graph/extents.h"

namespace granary {
namespace {

constexpr int kMaxSteps = 5;

// For each axis of a view, the axis of its input that it is. An axis of extent 1 may have none.
using AxisSources = std::vector<std::optional<int64_t>>;

// Returns nothing unless the view only reorders axes, or adds and removes those of extent 1.
std::optional<AxisSources> SourcesOf(const Node& view, const Shape& input) {
  if (view.op == Op::kTranspose) return AxisSources(std::from_range, view.attributes.axes);
  if (view.op != Op::kReshape) return std::nullopt;
  AxisSources sources;
  auto next = input.begin();
  for (const Expr& extent : view.info.shape) {
    next = std::find_if_not(next, input.end(), IsUnit);
    if (IsUnit(extent)) {
      sources.emplace_back();
    } else if (next != input.end() && *next == extent) {
      sources.emplace_back(next++ - input.begin());
    } else {
      return std::nullopt;
    }
  }
  if (!std::all_of(next, input.end(), IsUnit)) return std::nullopt;
  return sources;
}

// Applies a view with these sources to an operand of the view's input.
NodeId AddRearranged(Rewriter& graph, NodeId operand, const Node& view,
                     const AxisSources& sources) {
  operand = AddWithRank(graph, operand, graph[view.inputs[0]].info.rank());
  if (view.op == Op::kTranspose) return AddTranspose(graph, operand, view.attributes.axes);
  Shape shape;
  for (const std::optional<int64_t>& source : sources)
    shape.push_back(source ? graph.ShapeOf(operand)[*source] : 1);
  return AddReshape(graph, operand, shape);
}

// Returns the view of a decoding as a decoding of views.
std::optional<NodeId> MoveBefore(Rewriter& graph, const Node& view, const Node& decoding) {
  std::vector<NodeId> inputs = decoding.inputs;
  const std::span<NodeId> parameters = std::span(inputs).subspan(1, CountFields(decoding) - 1);
  const auto is_scalar = [&](NodeId id) { return HasOneElement(graph.ShapeOf(id)); };
  const bool has_axis = decoding.op == Op::kDequantize;
  Attributes attributes = decoding.attributes;
  if (has_axis) attributes.shape = view.info.shape;
  if (has_axis && view.info.rank() == 0) return std::nullopt;

  if (std::ranges::all_of(parameters, is_scalar) &&
      graph.ShapeOf(inputs[0]) == decoding.info.shape) {
    if (attributes.bits != 0) return std::nullopt;
    inputs[0] = graph.AddLike(view, {inputs[0]});
    attributes.axis = 0;
  } else {
    const std::optional<AxisSources> sources = SourcesOf(view, decoding.info.shape);
    if (!sources) return std::nullopt;
    if (has_axis) {
      const auto axis = std::ranges::find(*sources, attributes.axis);
      if (axis == sources->end() && (attributes.block > 1 || attributes.bits != 0))
        return std::nullopt;
      attributes.axis = axis == sources->end() ? 0 : axis - sources->begin();
    }
    for (NodeId& field : std::span(inputs).first(CountFields(decoding))) {
      if (&field == inputs.data() || !is_scalar(field))
        field = AddRearranged(graph, field, view, *sources);
    }
  }
  for (NodeId& parameter : parameters) {
    if (is_scalar(parameter)) parameter = AddReshape(graph, parameter, {});
  }
  return graph.Add({.op = decoding.op,
                    .inputs = inputs,
                    .attributes = std::move(attributes),
                    .origin = decoding.origin});
}

std::optional<NodeId> DecodeLastWithin(Rewriter& graph, NodeId id, int steps) {
  const Node& node = graph[id];
  if (node.op == Op::kDequantize || node.op == Op::kCenter) return id;
  const bool is_cast = node.op == Op::kCast;
  if (is_cast && node.info.dtype == DType::kF32 && IsShortFloat(graph[node.inputs[0]].info.dtype))
    return id;
  const bool rounds = is_cast && IsShortFloat(node.info.dtype);
  const bool is_view = ClassOf(node.op) == OpClass::kView && node.op != Op::kBroadcast;
  if (steps == 0 || (!rounds && !is_view)) return std::nullopt;
  const std::optional<NodeId> inner = DecodeLastWithin(graph, node.inputs[0], steps - 1);
  if (!inner) return std::nullopt;
  if (is_view) return MoveBefore(graph, node, graph[*inner]);
  if (graph[*inner].op != Op::kDequantize) return std::nullopt;
  return graph.AddLike(node, {*inner});
}

}  // namespace

std::optional<NodeId> DecodeLast(Rewriter& graph, NodeId id) {
  return DecodeLastWithin(graph, id, kMaxSteps);
}

size_t CountFields(const Node& decoding) { return std::min<size_t>(decoding.inputs.size(), 3); }

bool IsElementwiseDequantize(const Node& node) {
  return node.op == Op::kDequantize && node.inputs.size() == 3 && node.attributes.block == 1 &&
         node.attributes.bits == 0;
}

NodeId AddWithRank(Rewriter& graph, NodeId x, int64_t rank) {
  Shape shape = graph.ShapeOf(x);
  shape.insert(shape.begin(), rank - std::ssize(shape), 1);
  return AddReshape(graph, x, shape);
}

bool IsSameForAllTerms(const Node& product, size_t side, std::span<const Expr> operand) {
  if (product.op == Op::kConv) return side == 0 ? HasOneElement(operand) : IsRow(operand);
  return operand.size() <= side || IsUnit(operand[operand.size() - 1 - side]);
}

}  // namespace granary
