#include "compiler/passes/rewriter.h"

#include <algorithm>
#include <utility>

#include "compiler/passes/remove_dead_code.h"
#include "ir/graph/extents.h"

namespace granary {

Function Rewriter::Apply(Function function, const Rule& rule) {
  const std::vector<int> uses = function.UseCounts();
  std::vector<NodeId> renumbered(function.nodes.size());
  Rewriter graph;
  graph.built_.nodes.reserve(2 * function.nodes.size());
  for (NodeId id = 0; id < function.nodes.size(); ++id) {
    Node& node = function.nodes[id];
    for (NodeId& input : node.inputs) input = renumbered[input];
    graph.origin_ = &node.origin;
    graph.MakeRoomFor(node);
    const bool is_effect = ClassOf(node.op) == OpClass::kEffect;
    if (const std::optional<NodeId> replacement = is_effect ? std::nullopt : rule(graph, node)) {
      GRANARY_CHECK(graph[*replacement].info == node.info);
      renumbered[id] = *replacement;
    } else {
      graph.built_.nodes.push_back(std::move(node));
      renumbered[id] = graph.NoteLastNode();
    }
    graph.uses_[renumbered[id]] += uses[id];
  }
  for (const NodeId result : function.results) graph.built_.results.push_back(renumbered[result]);
  return RemoveDeadCode(std::move(graph.built_));
}

NodeId Rewriter::Add(Node node) { return Must(Append(std::move(node))); }

NodeId Rewriter::Add(Op op, std::vector<NodeId> inputs, Attributes attributes) {
  return Add({.op = op, .inputs = std::move(inputs), .attributes = std::move(attributes)});
}

std::optional<NodeId> Rewriter::TryAdd(Op op, std::vector<NodeId> inputs, Attributes attributes) {
  const Result<NodeId> added =
      Append({.op = op, .inputs = std::move(inputs), .attributes = std::move(attributes)});
  return added ? std::optional(*added) : std::nullopt;
}

NodeId Rewriter::AddLike(const Node& like, std::vector<NodeId> inputs) {
  return Add({.op = like.op,
              .inputs = std::move(inputs),
              .attributes = like.attributes,
              .origin = like.origin});
}

Result<NodeId> Rewriter::Append(Node node) {
  GRANARY_CHECK(built_.nodes.size() < built_.nodes.capacity());
  if (node.origin.empty()) node.origin = *origin_;
  GRANARY_TRY(built_.Add(std::move(node)));
  return NoteLastNode();
}

void Rewriter::MakeRoomFor(const Node& node) {
  constexpr size_t kNodesPerRule = 256;
  constexpr size_t kNodesPerInput = 8;
  const size_t needed = built_.nodes.size() + kNodesPerRule + (kNodesPerInput * node.inputs.size());
  if (needed > built_.nodes.capacity()) built_.nodes.reserve(2 * needed);
}

NodeId Rewriter::NoteLastNode() {
  const Node& node = built_.nodes.back();
  is_fixed_.push_back(node.op != Op::kParameter && ClassOf(node.op) != OpClass::kEffect &&
                      MentionsNoVariable(node) &&
                      std::ranges::all_of(node.inputs, [&](NodeId id) { return IsFixed(id); }));
  uses_.push_back(0);
  return built_.nodes.size() - 1;
}

}  // namespace granary
