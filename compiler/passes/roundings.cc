#include "compiler/passes/roundings.h"

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compiler/passes/rewriter.h"

namespace granary {

Function SkipRoundings(Function function) {
  std::unordered_map<NodeId, NodeId> unrounded;
  const auto is_rounded = [&](NodeId id) { return unrounded.contains(id); };
  const auto rewrite = [&](Rewriter& graph, const Node& node) -> std::optional<NodeId> {
    if (node.op == Op::kCast) {
      const NodeId input = node.inputs[0];
      if (node.info.dtype == DType::kF32 && is_rounded(input)) return unrounded.at(input);
      if (node.attributes.is_implicit && graph[input].info.dtype == DType::kF32)
        unrounded[graph.NextId()] = input;
    } else if (IsShortFloat(node.info.dtype) && std::ranges::any_of(node.inputs, is_rounded)) {
      // Apart from casts, only data movement yields 16-bit floats. Add an f32 twin of the node, and
      // leave it to dead-code removal to drop whichever is unused.
      std::vector<NodeId> inputs = node.inputs;
      for (NodeId& input : inputs) {
        if (!IsShortFloat(graph[input].info.dtype)) continue;
        input = is_rounded(input) ? unrounded.at(input)
                                  : graph.Add(Op::kCast, {input}, {.dtype = DType::kF32});
      }
      const NodeId wide = graph.AddLike(node, inputs);
      unrounded[graph.NextId()] = wide;
    }
    return std::nullopt;
  };
  return KeepRoundings(Rewriter::Apply(std::move(function), rewrite));
}

Function KeepRoundings(Function function) {
  for (Node& node : function.nodes) node.attributes.is_implicit = false;
  return function;
}

}  // namespace granary
