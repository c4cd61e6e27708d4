#include "compiler/graph/remove_dead_code.h"

#include <utility>
#include <vector>

namespace granary {

Function RemoveDeadCode(Function function) {
  std::vector<Node>& nodes = function.nodes;
  std::vector<bool> is_live(nodes.size());
  for (const NodeId result : function.results) is_live[result] = true;
  for (size_t id = nodes.size(); id-- > 0;) {
    if (nodes[id].op == Op::kParameter || ClassOf(nodes[id].op) == OpClass::kEffect)
      is_live[id] = true;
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
