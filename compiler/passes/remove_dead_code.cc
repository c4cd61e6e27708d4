#include "compiler/passes/remove_dead_code.h"

#include <set>
#include <utility>
#include <vector>

namespace granary {
namespace {

void DropRepeatedConditions(Function& function) {
  std::set<Expr> checked;
  for (Node& node : function.nodes) {
    if (node.op != Op::kRequire) continue;
    std::erase_if(node.attributes.values,
                  [&](const Expr& condition) { return !checked.insert(condition).second; });
  }
}

bool IsRoot(const Node& node) {
  if (node.op == Op::kRequire) return !node.attributes.values.empty();
  return node.op == Op::kParameter || ClassOf(node.op) == OpClass::kEffect;
}

}  // namespace

Function RemoveDeadCode(Function function) {
  DropRepeatedConditions(function);
  std::vector<Node>& nodes = function.nodes;
  std::vector<bool> is_live(nodes.size());
  for (const NodeId result : function.results) is_live[result] = true;
  for (size_t id = nodes.size(); id-- > 0;) {
    if (IsRoot(nodes[id])) is_live[id] = true;
    if (!is_live[id]) continue;
    for (const NodeId input : nodes[id].inputs) is_live[input] = true;
  }

  std::vector<NodeId> renumbered(nodes.size());
  NodeId kept = 0;
  for (NodeId id = 0; id < nodes.size(); ++id) {
    if (!is_live[id]) continue;
    for (NodeId& input : nodes[id].inputs) input = renumbered[input];
    if (kept != id) nodes[kept] = std::move(nodes[id]);
    renumbered[id] = kept++;
  }
  nodes.resize(kept);
  for (NodeId& result : function.results) result = renumbered[result];
  return function;
}

}  // namespace granary
