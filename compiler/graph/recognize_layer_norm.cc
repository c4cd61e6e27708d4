#include "compiler/graph/recognize_layer_norm.h"

#include <cmath>
#include <optional>
#include <span>
#include <utility>

#include "compiler/graph/extents.h"
#include "compiler/graph/patterns.h"
#include "compiler/graph/rewriter.h"

namespace granary {
namespace {

struct Mean {
  NodeId of;
  int64_t first_axis;

  bool operator==(const Mean&) const = default;
};

// Whether `id` is `count` as a float with one element.
bool IsCount(const Rewriter& graph, NodeId id, const Expr& count) {
  if (const auto known = count.AsInteger())
    return Coefficient(graph, id) == static_cast<double>(*known);
  const Node& cast = graph[Skip(graph, id, Op::kReshape)];
  if (cast.op != Op::kCast) return false;
  const Node& integers = graph[Skip(graph, cast.inputs[0], Op::kReshape)];
  return integers.op == Op::kIntegers && integers.attributes.values == std::vector{count};
}

// Matches a mean over trailing axes.
std::optional<Mean> MatchMean(const Rewriter& graph, const Node& node) {
  if (node.op != Op::kDiv || graph[node.inputs[0]].op != Op::kReduceSum) return std::nullopt;
  const Node& sum = graph[node.inputs[0]];
  const std::vector<int64_t>& axes = sum.attributes.axes;
  if (axes.empty() || axes.front() + std::ssize(axes) != sum.info.rank()) return std::nullopt;
  const Expr count = ElementCount(std::span(graph.ShapeOf(sum.inputs[0])).last(axes.size()));
  if (!IsCount(graph, node.inputs[1], count)) return std::nullopt;
  return Mean{sum.inputs[0], axes.front()};
}

// The numerator and the denominator of a / b or of a * (1 / b).
std::optional<std::pair<NodeId, NodeId>> MatchQuotient(const Rewriter& graph, const Node& node) {
  if (node.op == Op::kDiv) return std::pair(node.inputs[0], node.inputs[1]);
  for (const auto& [numerator, factor] : BothOrders(node, Op::kMul)) {
    const Node& inverse = graph[factor];
    if (inverse.op == Op::kDiv && IsCoefficient(graph, inverse.inputs[0], 1)) {
      return std::pair(numerator, inverse.inputs[1]);
    }
  }
  return std::nullopt;
}

std::optional<NodeId> Recognize(Rewriter& graph, const Node& node) {
  const auto quotient = MatchQuotient(graph, node);
  if (!quotient) return std::nullopt;
  const Node& centered = graph[quotient->first];
  const Node& deviation = graph[quotient->second];
  if (centered.op != Op::kSub || deviation.op != Op::kSqrt) return std::nullopt;

  const NodeId x = centered.inputs[0];
  const std::optional<Mean> mean = MatchMean(graph, graph[centered.inputs[1]]);
  if (!mean || mean->of != x || graph[x].info != node.info) return std::nullopt;

  for (const auto& [term, small] : BothOrders(graph[deviation.inputs[0]], Op::kAdd)) {
    const std::optional<Mean> variance = MatchMean(graph, graph[term]);
    if (!variance || variance->first_axis != mean->first_axis ||
        MatchSquare(graph, graph[variance->of]) != quotient->first) {
      continue;
    }
    const std::optional<double> epsilon = Coefficient(graph, small);
    if (!epsilon || !std::isfinite(*epsilon) || *epsilon < 0) continue;
    return graph.Add(Op::kLayerNorm, {x}, {.axis = mean->first_axis, .epsilon = *epsilon});
  }
  return std::nullopt;
}

}  // namespace

Function RecognizeLayerNorm(Function function) {
  return Rewriter::Apply(std::move(function), Recognize);
}

}  // namespace granary
