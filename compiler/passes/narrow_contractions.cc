#include "compiler/passes/narrow_contractions.h"

#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "compiler/passes/rewriter.h"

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

std::optional<NodeId> NarrowNode(Rewriter& graph, const Node& node) {
  if (ClassOf(node.op) != OpClass::kContraction) return std::nullopt;
  std::vector<Widened> factors;
  for (const NodeId input : node.inputs | std::views::take(node.op == Op::kAttention ? 3 : 2)) {
    std::optional<Widened> factor = MatchWidened(graph, input);
    if (!factor || (!factors.empty() && factor->dtype != factors.front().dtype))
      return std::nullopt;
    factors.push_back(*std::move(factor));
  }
  std::vector<NodeId> inputs = node.inputs;
  for (size_t i = 0; i < factors.size(); ++i) inputs[i] = AddNarrow(graph, factors[i]);
  return graph.AddLike(node, inputs);
}

}  // namespace

Function NarrowContractions(Function function) {
  return Rewriter::Apply(std::move(function), NarrowNode);
}

}  // namespace granary
