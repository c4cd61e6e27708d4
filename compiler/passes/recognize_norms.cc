#include "compiler/passes/recognize_norms.h"

#include <cmath>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "compiler/passes/patterns.h"
#include "compiler/passes/rewriter.h"
#include "ir/graph/extents.h"

namespace granary {
namespace {

struct Mean {
  NodeId of;
  int64_t first_axis;

  bool operator==(const Mean&) const = default;
};

const Node& Producer(const Rewriter& graph, NodeId id) { return graph[Unrounded(graph, id)]; }

// Whether `id` is `count` as a float with one element.
bool IsCount(const Rewriter& graph, NodeId id, const Expr& count) {
  if (const auto known = count.AsInteger())
    return Coefficient(graph, id) == static_cast<double>(*known);
  const Node& cast = graph[Skip(graph, id, Op::kReshape)];
  if (cast.op != Op::kCast) return false;
  const Node& integers = graph[Skip(graph, cast.inputs[0], Op::kReshape)];
  return integers.op == Op::kIntegers && integers.attributes.values == std::vector{count};
}

// Matches a mean over trailing axes, or a sum that is divided by the number of its terms.
std::optional<Mean> MatchMean(const Rewriter& graph, NodeId id) {
  const Node& node = Producer(graph, id);
  const bool divides = node.op == Op::kDiv;
  const Node& reduce = divides ? Producer(graph, node.inputs[0]) : node;
  const std::vector<int64_t>& axes = reduce.attributes.axes;
  if (reduce.op != (divides ? Op::kReduceSum : Op::kReduceMean) || axes.empty() ||
      axes.front() + std::ssize(axes) != reduce.info.rank()) {
    return std::nullopt;
  }
  const Expr count = ElementCount(std::span(graph.ShapeOf(reduce.inputs[0])).last(axes.size()));
  if (divides && !IsCount(graph, node.inputs[1], count)) return std::nullopt;
  return Mean{reduce.inputs[0], axes.front()};
}

// Matches sqrt(b), and returns b.
std::optional<NodeId> MatchRoot(const Rewriter& graph, NodeId id) {
  const Node& node = Producer(graph, id);
  return node.op == Op::kSqrt ? std::optional(node.inputs[0]) : std::nullopt;
}

// Matches 1 / sqrt(b) or b^-0.5, and returns b.
std::optional<NodeId> MatchInverseRoot(const Rewriter& graph, NodeId id) {
  const Node& node = Producer(graph, id);
  if (node.op == Op::kPow && Coefficient(graph, node.inputs[1]) == -0.5) return node.inputs[0];
  if (node.op != Op::kDiv || Coefficient(graph, node.inputs[0]) != 1) return std::nullopt;
  return MatchRoot(graph, node.inputs[1]);
}

// Matches a / sqrt(b) or a times an inverse root of b, and returns a and b.
std::optional<std::pair<NodeId, NodeId>> MatchQuotient(const Rewriter& graph, const Node& node) {
  if (node.op == Op::kDiv) {
    return MatchRoot(graph, node.inputs[1]).transform([&](NodeId b) {
      return std::pair(node.inputs[0], b);
    });
  }
  for (const auto& [a, factor] : BothOrders(node, Op::kMul)) {
    if (const std::optional<NodeId> b = MatchInverseRoot(graph, factor)) return std::pair(a, *b);
  }
  return std::nullopt;
}

std::optional<NodeId> Recognize(Rewriter& graph, const Node& node) {
  const auto quotient = MatchQuotient(graph, node);
  if (!quotient) return std::nullopt;
  const auto [x, safe_square] = *quotient;
  if (graph[x].info != node.info) return std::nullopt;

  for (const auto& [term, small] : BothOrders(Producer(graph, safe_square), Op::kAdd)) {
    const std::optional<Mean> square = MatchMean(graph, term);
    const std::optional<double> epsilon = Coefficient(graph, small);
    if (!square || MatchSquare(graph, Producer(graph, square->of)) != x || !epsilon ||
        !std::isfinite(*epsilon) || *epsilon < 0) {
      continue;
    }
    const Attributes norm{.axis = square->first_axis, .epsilon = *epsilon};
    const Node& centered = Producer(graph, x);
    if (centered.op == Op::kSub && graph[centered.inputs[0]].info == node.info &&
        MatchMean(graph, centered.inputs[1]) == Mean{centered.inputs[0], norm.axis}) {
      return graph.Add(Op::kLayerNorm, {centered.inputs[0]}, norm);
    }
    return graph.Add(Op::kRmsNorm, {x}, norm);
  }
  return std::nullopt;
}

}  // namespace

Function RecognizeNorms(Function function) {
  return Rewriter::Apply(std::move(function), Recognize);
}

}  // namespace granary
