#include "compiler/passes/recognize_attention.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/passes/patterns.h"
#include "compiler/passes/rewriter.h"
#include "compiler/passes/views.h"
#include "ir/graph/extents.h"

namespace granary {
namespace {

// These bound the search, and the nodes that one match adds.
constexpr int kMaxSteps = 8;

// A value that is broadcast against the scores, and the shape that they have there.
struct ScoreOperand {
  NodeId id;
  Shape scores;
};

struct ScoreMask {
  ScoreOperand condition;
  ScoreOperand fill;
  bool fills_where_true;
  bool follows_bias;  // A later bias is added to the fill too.
};

// The product q k, and what is done to it before the softmax.
struct Scores {
  ScoreOperand q;
  ScoreOperand k;
  std::optional<std::pair<Op, NodeId>> scale;  // It multiplies or divides.
  double softcap = 0;
  std::optional<ScoreOperand> bias;  // Adding two to each other first would round differently.
  std::optional<ScoreMask> mask;
};

Shape BatchOf(const Shape& matrices) { return {matrices.begin(), matrices.end() - 2}; }

// Whether a reshape between these only regroups the batch axes, as when heads are merged with them.
bool HaveSameMatrices(const Shape& a, const Shape& b) {
  return a.size() >= 2 && b.size() >= 2 && std::equal(a.end() - 2, a.end(), b.end() - 2) &&
         ElementCount(BatchOf(a)) == ElementCount(BatchOf(b));
}

// Looks through an implicit rounding that nothing else reads.
NodeId SkipOwnRounding(const Rewriter& graph, NodeId id) {
  const bool is_shared = graph.IsShared(id) || graph.IsShared(Skip(graph, id, Op::kCast));
  return is_shared ? id : Unrounded(graph, id);
}

// Also looks through such a reshape.
NodeId SkipOwnViews(const Rewriter& graph, NodeId id) {
  id = SkipOwnRounding(graph, id);
  const Node& node = graph[id];
  const bool regroups = node.op == Op::kReshape && !graph.IsShared(id) &&
                        HaveSameMatrices(node.info.shape, graph.ShapeOf(node.inputs[0]));
  return regroups ? SkipOwnRounding(graph, node.inputs[0]) : id;
}

// Returns the ways to read `node` as a value of its own shape times, or over, one element.
std::vector<std::pair<NodeId, NodeId>> Scalings(const Rewriter& graph, const Node& node) {
  auto orders = BothOrders(node, Op::kMul);
  if (node.op == Op::kDiv) orders.emplace_back(node.inputs[0], node.inputs[1]);
  std::erase_if(orders, [&](const auto& order) {
    return graph[order.first].info != node.info || !HasOneElement(graph.ShapeOf(order.second));
  });
  return orders;
}

// Matches cap * tanh(x / cap), and returns x and the cap.
std::optional<std::pair<NodeId, double>> MatchSoftcap(const Rewriter& graph, const Node& node) {
  for (const auto& [curve, factor] : Scalings(graph, node)) {
    const Node& tanh = graph[SkipOwnRounding(graph, curve)];
    if (node.op != Op::kMul || tanh.op != Op::kTanh || graph.IsShared(curve)) continue;
    const Node& ratio = graph[SkipOwnRounding(graph, tanh.inputs[0])];
    if (ratio.op != Op::kDiv || graph.IsShared(tanh.inputs[0]) || Scalings(graph, ratio).empty())
      continue;
    const double cap = Coefficient(graph, factor).value_or(0);
    if (std::isnormal(cap) && Coefficient(graph, ratio.inputs[1]) == cap)
      return std::pair(ratio.inputs[0], cap);
  }
  return std::nullopt;
}

// Follows `id` back to a product, through at most `steps` operations in an order that attention
// allows: a scale, a cap, and then a bias and a mask.
std::optional<Scores> MatchScores(const Rewriter& graph, NodeId id, int steps) {
  id = SkipOwnViews(graph, id);
  const Node& node = graph[id];
  const Shape& shape = node.info.shape;
  if (graph.IsShared(id) || steps == 0) return std::nullopt;
  if (node.op == Op::kMatMul) return Scores{{node.inputs[0], shape}, {node.inputs[1], shape}};
  const auto match = [&](NodeId input) {
    return graph[input].info == node.info ? MatchScores(graph, input, steps - 1) : std::nullopt;
  };
  const auto is_plain = [](const std::optional<Scores>& scores) {
    return scores && scores->softcap == 0 && !scores->bias && !scores->mask;
  };

  if (const auto capped = MatchSoftcap(graph, node)) {
    std::optional<Scores> scores = match(capped->first);
    if (!is_plain(scores)) return std::nullopt;
    scores->softcap = capped->second;
    return scores;
  }
  for (const auto& [input, scale] : Scalings(graph, node)) {
    std::optional<Scores> scores = match(input);
    if (!is_plain(scores) || scores->scale) continue;
    scores->scale = {node.op, scale};
    return scores;
  }
  for (const auto& [input, bias] : BothOrders(node, Op::kAdd)) {
    std::optional<Scores> scores = match(input);
    if (!scores || scores->bias) continue;
    scores->bias = {bias, shape};
    return scores;
  }
  for (size_t side = 1; node.op == Op::kSelect && side <= 2; ++side) {
    std::optional<Scores> scores = match(node.inputs[side]);
    if (!scores || scores->mask) continue;
    scores->mask = ScoreMask{{node.inputs[0], shape},
                             {node.inputs[3 - side], shape},
                             side == 2,
                             scores->bias.has_value()};
    return scores;
  }
  return std::nullopt;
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

// Returns the operand's matrices with exactly these batch axes.
NodeId AddWithBatch(Rewriter& graph, const ScoreOperand& operand, const Shape& batch) {
  Shape matrix = graph.ShapeOf(operand.id);
  matrix.insert(matrix.begin(), 2, 1);
  matrix.erase(matrix.begin(), matrix.end() - 2);
  const auto with = [&](Shape axes) {
    axes.append_range(matrix);
    return axes;
  };
  return AddReshape(graph, AddBroadcast(graph, operand.id, with(BatchOf(operand.scores))),
                    with(batch));
}

// Returns a small value that broadcasts against scores with these batch axes as `operand` does
// against its own.
NodeId AddBroadcastable(Rewriter& graph, const ScoreOperand& operand, const Shape& batch) {
  const NodeId small = AddUnbroadcast(graph, operand.id);
  const Shape& shape = graph.ShapeOf(small);
  if (BatchOf(operand.scores) == batch || shape.size() <= 2) return small;
  if (HasOneElement(BatchOf(shape)))
    return AddReshape(graph, small, Shape(shape.end() - 2, shape.end()));
  return AddWithBatch(graph, {small, operand.scores}, batch);
}

NodeId AddAttention(Rewriter& graph, const Scores& scores, const ScoreOperand& v, bool zeroes_nan) {
  const Shape batch = BatchOf(v.scores);
  std::vector<NodeId> inputs;
  for (const ScoreOperand& factor : {scores.q, scores.k, v})
    inputs.push_back(AddWithBatch(graph, factor, batch));
  const std::optional<NodeId> bias = scores.bias.transform(
      [&](const ScoreOperand& operand) { return AddBroadcastable(graph, operand, batch); });
  if (bias) inputs.push_back(*bias);
  if (scores.scale) {
    NodeId scale = scores.scale->second;
    if (graph.ShapeOf(scale).size() > v.scores.size()) scale = AddReshape(graph, scale, {});
    inputs.push_back(AddFactor(graph, scores.scale->first, scale));
  }
  if (const std::optional<ScoreMask>& mask = scores.mask) {
    const NodeId condition = AddBroadcastable(graph, mask->condition, batch);
    inputs.push_back(mask->fills_where_true ? graph.Add(Op::kNot, {condition}) : condition);
    const NodeId fill = AddBroadcastable(graph, mask->fill, batch);
    inputs.push_back(bias && !mask->follows_bias ? graph.Add(Op::kAdd, {fill, *bias}) : fill);
  }
  return graph.Add(Op::kAttention, inputs,
                   {.is_scaled = scores.scale.has_value(),
                    .has_mask = scores.mask.has_value(),
                    .softcap = scores.softcap,
                    .zeroes_nan = zeroes_nan});
}

std::optional<NodeId> Recognize(Rewriter& graph, const Node& node) {
  if (node.op != Op::kMatMul) return std::nullopt;
  const NodeId weights = SkipOwnViews(graph, node.inputs[0]);
  const std::optional<NodeId> guarded = MatchZeroedNan(graph, graph[weights]);
  const Node& softmax = graph[guarded.value_or(weights)];
  if (graph.IsShared(weights) || softmax.op != Op::kSoftmax ||
      softmax.attributes.axis != softmax.info.rank() - 1 ||
      BatchOf(graph.ShapeOf(node.inputs[0])) != BatchOf(node.info.shape)) {
    return std::nullopt;
  }
  const std::optional<Scores> scores = MatchScores(graph, softmax.inputs[0], kMaxSteps);
  if (!scores) return std::nullopt;

  // Products with weights are dense layers, which are faster with those packed.
  const ScoreOperand v{node.inputs[1], node.info.shape};
  const auto is_shared_weight = [&](const ScoreOperand& factor) {
    return graph.IsFixed(factor.id) && BatchOf(graph.ShapeOf(factor.id)) != BatchOf(factor.scores);
  };
  if ((graph.IsFixed(scores->k.id) && graph.IsFixed(v.id)) || is_shared_weight(scores->k) ||
      is_shared_weight(v)) {
    return std::nullopt;
  }
  return AddAttention(graph, *scores, v, guarded.has_value());
}

}  // namespace

Function RecognizeAttention(Function function) {
  return Rewriter::Apply(std::move(function), Recognize);
}

}  // namespace granary
