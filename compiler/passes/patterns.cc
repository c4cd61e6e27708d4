#include "compiler/passes/patterns.h"

#include <cmath>
#include <string>
#include <utility>

#include "ir/graph/extents.h"

namespace granary {
namespace {

// Matches `op` of x and `coefficient`, which may come first if `op` commutes.
std::optional<NodeId> MatchWith(const Rewriter& graph, const Node& node, Op op,
                                double coefficient) {
  if (node.op != op) return std::nullopt;
  const int orders = op == Op::kAdd || op == Op::kMul ? 2 : 1;
  for (int i = 0; i < orders; ++i) {
    const NodeId x = node.inputs[i];
    if (IsCoefficient(graph, node.inputs[1 - i], coefficient) && graph[x].info == node.info) {
      return x;
    }
  }
  return std::nullopt;
}

}  // namespace

NodeId Skip(const Rewriter& graph, NodeId x, Op op) {
  return graph[x].op == op ? graph[x].inputs[0] : x;
}

NodeId Unrounded(const Rewriter& graph, NodeId x) {
  if (graph[x].op != Op::kCast) return x;
  const Node& rounding = graph[graph[x].inputs[0]];
  if (rounding.op != Op::kCast || !rounding.attributes.is_implicit) return x;
  return graph[rounding.inputs[0]].info == graph[x].info ? rounding.inputs[0] : x;
}

std::vector<std::pair<NodeId, NodeId>> BothOrders(const Node& node, Op op) {
  if (node.op != op) return {};
  return {{node.inputs[0], node.inputs[1]}, {node.inputs[1], node.inputs[0]}};
}

std::optional<double> Coefficient(const Rewriter& graph, NodeId id) {
  id = Skip(graph, id, Op::kReshape);
  const NodeId narrow = Skip(graph, id, Op::kCast);
  const bool widens = graph[id].info.dtype == DType::kF32 && IsShortFloat(graph[narrow].info.dtype);
  const Node& node = graph[widens ? Skip(graph, narrow, Op::kReshape) : id];
  if ((node.op != Op::kConstant && node.op != Op::kWeight) || !IsFloat(node.info.dtype) ||
      !HasOneElement(node.info.shape)) {
    return std::nullopt;
  }
  return ReadScalar(node.info.dtype, node.data.bytes.view, 0).real();
}

bool IsCoefficient(const Rewriter& graph, NodeId id, double expected) {
  const std::optional<double> value = Coefficient(graph, id);
  if (!value) return false;
  const double rounded = Narrow(graph[id].info.dtype, Scalar::Real(expected)).real();
  return std::abs(*value - rounded) <= 1e-6 * std::abs(expected);
}

NodeId AddNumber(Rewriter& graph, DType dtype, double value) {
  std::string bytes(ByteSize(dtype), '\0');
  WriteScalar(dtype, bytes.data(), 0, Narrow(dtype, Scalar::Real(value)));
  return graph.Add({.op = Op::kConstant, .data = {dtype, {}, SharedBytes::Own(std::move(bytes))}});
}

std::optional<NodeId> MatchScaled(const Rewriter& graph, const Node& node, double factor) {
  return node.op == Op::kDiv ? MatchWith(graph, node, Op::kDiv, 1 / factor)
                             : MatchWith(graph, node, Op::kMul, factor);
}

std::optional<NodeId> MatchPlusOne(const Rewriter& graph, const Node& node) {
  return MatchWith(graph, node, Op::kAdd, 1);
}

std::optional<NodeId> MatchSquare(const Rewriter& graph, const Node& node) {
  if (node.op == Op::kMul && node.inputs[0] == node.inputs[1]) return node.inputs[0];
  // Near 2 is not enough: any other exponent gives NaN for a negative base.
  if (node.op != Op::kPow || Coefficient(graph, node.inputs[1]) != 2) return std::nullopt;
  return MatchWith(graph, node, Op::kPow, 2);
}

std::optional<NodeId> MatchCube(const Rewriter& graph, const Node& node) {
  for (const auto& [x, square] : BothOrders(node, Op::kMul)) {
    if (MatchSquare(graph, graph[square]) == x) return x;
  }
  if (node.op != Op::kPow || Coefficient(graph, node.inputs[1]) != 3) return std::nullopt;
  return MatchWith(graph, node, Op::kPow, 3);
}

}  // namespace granary
