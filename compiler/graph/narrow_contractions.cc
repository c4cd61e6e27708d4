#include "compiler/graph/narrow_contractions.h"

#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "compiler/graph/rewriter.h"

namespace granary {
namespace {

constexpr size_t kMaxViews = 6;

// A 16-bit value, and the views that follow its cast to f32, from the last to the first.
struct Widened {
  NodeId source;
  DType dtype;
  std::vector<NodeId> views;
};

std::optional<Widened> MatchWidened(const Rewriter& graph, NodeId id) {
  std::vector<NodeId> views;
  for (; ClassOf(graph[id].op) == OpClass::kView && views.size() < kMaxViews;
       id = graph[id].inputs[0]) {
    views.push_back(id);
  }
  if (graph[id].op != Op::kCast || graph[id].info.dtype != DType::kF32) return std::nullopt;
  const NodeId source = graph[id].inputs[0];
  if (!IsShortFloat(graph[source].info.dtype)) return std::nullopt;
  return Widened{source, graph[source].info.dtype, std::move(views)};
}

NodeId AddNarrow(Rewriter& graph, const Widened& factor) {
  NodeId id = factor.source;
  for (const NodeId view : std::views::reverse(factor.views)) id = graph.AddLike(graph[view], {id});
  return id;
}

// Whether it is a value of type `narrow` but for views and scaling.
bool ComesFrom(const Rewriter& graph, NodeId id, DType narrow) {
  for (size_t steps = 0; steps < kMaxViews; ++steps, id = graph[id].inputs[0]) {
    const Op op = graph[id].op;
    if (ClassOf(op) != OpClass::kView && op != Op::kMul && op != Op::kDiv) break;
  }
  return graph[id].op == Op::kCast && graph[graph[id].inputs[0]].info.dtype == narrow;
}

std::optional<NodeId> NarrowNode(Rewriter& graph, const Node& node) {
  if (ClassOf(node.op) != OpClass::kContraction) return std::nullopt;
  const size_t first = node.op == Op::kAttention ? 1 : 0;
  const std::optional<Widened> left = MatchWidened(graph, node.inputs[first]);
  const std::optional<Widened> right = MatchWidened(graph, node.inputs[first + 1]);
  if (!left || !right || left->dtype != right->dtype) return std::nullopt;
  if (node.op == Op::kAttention && !ComesFrom(graph, node.inputs[0], left->dtype))
    return std::nullopt;

  std::vector<NodeId> inputs = node.inputs;
  inputs[first] = AddNarrow(graph, *left);
  inputs[first + 1] = AddNarrow(graph, *right);
  if (node.op == Op::kAttention) {
    const std::optional<Widened> queries = MatchWidened(graph, inputs[0]);
    inputs[0] = queries && queries->dtype == left->dtype
                    ? AddNarrow(graph, *queries)
                    : graph.Add(Op::kCast, {inputs[0]}, {.dtype = left->dtype});
  }
  return graph.AddLike(node, inputs);
}

}  // namespace

Function NarrowContractions(Function function) {
  return Rewriter::Apply(std::move(function), NarrowNode);
}

}  // namespace granary
