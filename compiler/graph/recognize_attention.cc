#include "compiler/graph/recognize_attention.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/graph/extents.h"
#include "compiler/graph/patterns.h"
#include "compiler/graph/rewriter.h"
#include "compiler/graph/views.h"

namespace granary {
namespace {

// q k, perhaps multiplied or divided by one number.
struct Scores {
  NodeId q;
  NodeId k;
  std::optional<std::pair<Op, NodeId>> scale;
};

// Each operator of a 16-bit model rounds its output, which the next widens again. This gives the
// value before both, if nothing else reads those. A kernel that holds them all rounds less often.
NodeId Unrounded(const Rewriter& graph, NodeId id) {
  const NodeId rounded = Skip(graph, id, Op::kCast);
  const NodeId exact = Skip(graph, rounded, Op::kCast);
  const bool is_round_trip = IsShortFloat(graph[rounded].info.dtype) &&
                             graph[exact].info == graph[id].info && !graph.IsShared(id) &&
                             !graph.IsShared(rounded);
  return is_round_trip ? exact : id;
}

std::optional<Scores> MatchProduct(const Rewriter& graph, NodeId id) {
  id = Unrounded(graph, id);
  if (graph[id].op != Op::kMatMul || graph.IsShared(id)) return std::nullopt;
  return Scores{graph[id].inputs[0], graph[id].inputs[1]};
}

std::optional<Scores> MatchScores(const Rewriter& graph, NodeId id) {
  id = Unrounded(graph, id);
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

// The p of select(is_nan(p), 0, p).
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

bool HaveSameBatch(const Shape& a, const Shape& b) {
  return std::equal(a.begin(), a.end() - 2, b.begin(), b.end() - 2);
}

std::optional<NodeId> Recognize(Rewriter& graph, const Node& node) {
  if (node.op != Op::kMatMul || graph.IsShared(node.inputs[0])) return std::nullopt;
  const NodeId v = node.inputs[1];
  const std::optional<NodeId> guarded = MatchZeroedNan(graph, graph[node.inputs[0]]);
  const Node& softmax = graph[guarded.value_or(Unrounded(graph, node.inputs[0]))];
  if (softmax.op != Op::kSoftmax || softmax.attributes.axis != softmax.info.rank() - 1) {
    return std::nullopt;
  }

  const NodeId logits = Unrounded(graph, softmax.inputs[0]);
  std::optional<Scores> scores = MatchScores(graph, logits);
  std::optional<NodeId> bias;
  for (const auto& [term, other] : BothOrders(graph[logits], Op::kAdd)) {
    if (scores || graph[term].info != softmax.info || graph.IsShared(logits)) continue;
    scores = MatchScores(graph, term);
    bias = other;
  }
  // With weights for k and v these are two dense layers, which are better off packed.
  if (!scores || (graph.IsFixed(scores->k) && graph.IsFixed(v))) return std::nullopt;
  const Shape& q_shape = graph.ShapeOf(scores->q);
  if (!HaveSameBatch(q_shape, graph.ShapeOf(scores->k)) ||
      !HaveSameBatch(q_shape, graph.ShapeOf(v))) {
    return std::nullopt;
  }

  std::vector<NodeId> inputs = {scores->q, scores->k, v};
  if (const auto& scale = scores->scale) {
    inputs[0] = graph.Add(scale->first, {scores->q, scale->second});
  }
  if (bias) inputs.push_back(AddUnbroadcast(graph, *bias));
  return graph.Add(Op::kAttention, inputs, {.zeroes_nan = guarded.has_value()});
}

}  // namespace

Function RecognizeAttention(Function function) {
  return Rewriter::Apply(std::move(function), Recognize);
}

}  // namespace granary
