#include "compiler/passes/recognize_attention.h"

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

// The product q k, optionally multiplied or divided by a scalar.
struct Scores {
  NodeId q;
  NodeId k;
  std::optional<std::pair<Op, NodeId>> scale;
};

// Looks through an implicit rounding that nothing else reads.
NodeId SkipOwnRounding(const Rewriter& graph, NodeId id) {
  const bool is_shared = graph.IsShared(id) || graph.IsShared(Skip(graph, id, Op::kCast));
  return is_shared ? id : Unrounded(graph, id);
}

std::optional<Scores> MatchProduct(const Rewriter& graph, NodeId id) {
  id = SkipOwnRounding(graph, id);
  if (graph[id].op != Op::kMatMul || graph.IsShared(id)) return std::nullopt;
  return Scores{graph[id].inputs[0], graph[id].inputs[1]};
}

std::optional<Scores> MatchScores(const Rewriter& graph, NodeId id) {
  id = SkipOwnRounding(graph, id);
  const Node& node = graph[id];
  if (graph.IsShared(id)) return std::nullopt;
  auto orders = BothOrders(node, Op::kMul);
  if (node.op == Op::kDiv) orders.emplace_back(node.inputs[0], node.inputs[1]);
  for (const auto& [product, scale] : orders) {
    std::optional<Scores> scores = MatchProduct(graph, product);
    if (!scores || !HasOneElement(graph.ShapeOf(scale)) || graph[product].info != node.info) {
      continue;
    }
    scores->scale = {node.op, scale};
    return scores;
  }
  return MatchProduct(graph, id);
}

// Matches select(is_nan(p), 0, p), and returns p.
std::optional<NodeId> MatchZeroedNan(const Rewriter& graph, const Node& node) {
  if (node.op != Op::kSelect) return std::nullopt;
  const Node& condition = graph[node.inputs[0]];
  const NodeId p = node.inputs[2];
  if (condition.op != Op::kIsNan || condition.inputs[0] != p || graph[p].info != node.info ||
      !IsCoefficient(graph, node.inputs[1], 0)) {
    return std::nullopt;
  }
  return p;
}

// Returns the factor that is equivalent to multiplying or dividing by `scale`.
NodeId AddFactor(Rewriter& graph, Op op, NodeId scale) {
  if (op == Op::kMul) return scale;
  return graph.Add(Op::kDiv, {AddNumber(graph, graph[scale].info.dtype, 1), scale});
}

bool HaveSameBatch(const Shape& a, const Shape& b) {
  return std::equal(a.begin(), a.end() - 2, b.begin(), b.end() - 2);
}

std::optional<NodeId> Recognize(Rewriter& graph, const Node& node) {
  if (node.op != Op::kMatMul || graph.IsShared(node.inputs[0])) return std::nullopt;
  const NodeId v = node.inputs[1];
  const std::optional<NodeId> guarded = MatchZeroedNan(graph, graph[node.inputs[0]]);
  const Node& softmax = graph[guarded.value_or(SkipOwnRounding(graph, node.inputs[0]))];
  if (softmax.op != Op::kSoftmax || softmax.attributes.axis != softmax.info.rank() - 1) {
    return std::nullopt;
  }

  const NodeId logits = SkipOwnRounding(graph, softmax.inputs[0]);
  std::optional<Scores> scores = MatchScores(graph, logits);
  std::optional<NodeId> bias;
  for (const auto& [term, other] : BothOrders(graph[logits], Op::kAdd)) {
    if (scores || graph[term].info != softmax.info || graph.IsShared(logits)) continue;
    scores = MatchScores(graph, term);
    bias = other;
  }
  // If k and v are weights, these are two dense layers, which are faster with packed weights.
  if (!scores || (graph.IsFixed(scores->k) && graph.IsFixed(v))) return std::nullopt;
  const Shape& q_shape = graph.ShapeOf(scores->q);
  if (!HaveSameBatch(q_shape, graph.ShapeOf(scores->k)) ||
      !HaveSameBatch(q_shape, graph.ShapeOf(v))) {
    return std::nullopt;
  }

  std::vector<NodeId> inputs = {scores->q, scores->k, v};
  if (bias) inputs.push_back(AddUnbroadcast(graph, *bias));
  if (scores->scale)
    inputs.push_back(AddFactor(graph, scores->scale->first, scores->scale->second));
  return graph.Add(Op::kAttention, inputs,
                   {.is_scaled = scores->scale.has_value(), .zeroes_nan = guarded.has_value()});
}

}  // namespace

Function RecognizeAttention(Function function) {
  return Rewriter::Apply(std::move(function), Recognize);
}

}  // namespace granary
