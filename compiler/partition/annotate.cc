#include "compiler/partition/annotate.h"

#include <string>
#include <utility>
#include <vector>

namespace granary {

Function Annotate(const Function& function,
                  const std::function<std::string_view(const Node&)>& back_end_of) {
  Function annotated;
  const auto append = [&](Node node) -> NodeId {
    annotated.nodes.push_back(std::move(node));
    return annotated.nodes.size() - 1;
  };
  const auto mark = [&](Op border, NodeId value, std::string_view back_end) {
    return append({.op = border,
                   .inputs = {value},
                   .attributes = {.name = std::string(back_end)},
                   .info = annotated[value].info});
  };
  const auto enclose = [&](Node node, std::string_view back_end) {
    if (node.op != Op::kField) {
      for (NodeId& input : node.inputs) input = mark(Op::kRegionBegin, input, back_end);
    }
    const bool is_tensor = node.info.kind == StructInfo::Kind::kTensor;
    const NodeId id = append(std::move(node));
    return is_tensor ? mark(Op::kRegionEnd, id, back_end) : id;
  };

  std::vector<NodeId> values;
  std::vector<std::string_view> back_ends;
  for (Node node : function.nodes) {
    back_ends.push_back(node.op == Op::kField ? back_ends[node.inputs[0]] : back_end_of(node));
    for (NodeId& input : node.inputs) input = values[input];
    const bool is_source = ClassOf(node.op) == OpClass::kSource;
    values.push_back(is_source ? append(std::move(node))
                               : enclose(std::move(node), back_ends.back()));
  }
  for (const NodeId id : function.results) {
    // Someone has to write a constant that is a result.
    const Node& result = function[id];
    const bool is_unwritten = ClassOf(result.op) == OpClass::kSource && result.op != Op::kParameter;
    const Node copy{
        .op = Op::kCopy, .inputs = {values[id]}, .origin = result.origin, .info = result.info};
    annotated.results.push_back(is_unwritten ? enclose(copy, back_ends[id]) : values[id]);
  }
  return annotated;
}

}  // namespace granary
