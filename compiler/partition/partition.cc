#include "compiler/partition/partition.h"

#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compiler/partition/back_ends.h"
#include "compiler/partition/region_set.h"

namespace granary {
namespace {

constexpr std::string_view kHostName = "host";
constexpr std::string_view kDeviceName = "device";

Side SideOf(std::string_view back_end) {
  return back_end == kCudaBackEnd ? Side::kDevice : Side::kHost;
}

struct Outlined {
  Function function;
  std::vector<NodeId> arguments;  // Nodes of the annotated function.
};

Outlined Outline(const Function& annotated, const Region& region) {
  Outlined outlined;
  std::unordered_map<NodeId, NodeId> copies;
  const auto append = [&](Node node) -> NodeId {
    outlined.function.nodes.push_back(std::move(node));
    return outlined.function.nodes.size() - 1;
  };
  // A constant is copied at its first use, which comes after whatever binds its variables.
  const auto copy_of = [&](NodeId id) {
    if (!copies.contains(id)) copies[id] = append(annotated[id]);
    return copies[id];
  };

  for (const NodeId input : region.inputs) {
    const Node& outside = annotated[input];
    if (outside.op != Op::kParameter && outside.op != Op::kRegionEnd) continue;
    outlined.arguments.push_back(input);
    copies[input] =
        append({.op = Op::kParameter,
                .attributes = {.dtype = outside.info.dtype, .shape = outside.info.shape},
                .origin = outside.origin,
                .info = outside.info});
  }
  for (const NodeId id : region.nodes) {
    Node node = annotated[id];
    for (NodeId& input : node.inputs) input = copy_of(input);
    const bool is_annotation = node.op == Op::kRegionBegin || node.op == Op::kRegionEnd;
    copies[id] = is_annotation ? node.inputs[0] : append(std::move(node));
  }
  for (const NodeId output : region.outputs) outlined.function.results.push_back(copies.at(output));
  return outlined;
}

class Partitioner {
 public:
  explicit Partitioner(const Function& annotated) : annotated_(annotated) {}

  Module Run(const RegionSet& regions, std::span<const Side> parameters, Side results) && {
    auto side = parameters.begin();
    for (const NodeId id : annotated_.Parameters()) values_[id] = {Add(annotated_[id]), *side++};
    for (const Region& region : regions.regions()) AddCall(region);
    for (const NodeId id : annotated_.results) module_.main.results.push_back(ValueOn(results, id));
    return std::move(module_);
  }

 private:
  struct Value {
    NodeId id;
    Side side;
    std::optional<NodeId> on_other_side;
  };

  NodeId Add(Node node) { return Must(module_.main.Add(std::move(node), module_.functions)); }

  NodeId ValueOn(Side side, NodeId id) {
    Value& value = values_.at(id);
    if (value.side == side || value.side == Side::kBoth) return value.id;
    if (!value.on_other_side) {
      const std::string_view into = side == Side::kHost ? kHostName : kDeviceName;
      value.on_other_side = Add({.op = Op::kDeviceCopy,
                                 .inputs = {value.id},
                                 .attributes = {.name = std::string(into)},
                                 .origin = module_.main[value.id].origin});
    }
    return *value.on_other_side;
  }

  void AddCall(const Region& region) {
    const Side side = SideOf(region.back_end);
    auto [function, arguments] = Outline(annotated_, region);
    for (NodeId& argument : arguments) argument = ValueOn(side, argument);
    const Attributes callee{.index = std::ssize(module_.functions), .name = region.back_end};
    module_.functions.push_back(std::move(function));
    const NodeId call = Add({Op::kCall, std::move(arguments), callee});
    for (int64_t index = 0; const NodeId output : region.outputs) {
      const bool is_alone = region.outputs.size() == 1;
      const NodeId value = is_alone ? call : Add({Op::kField, {call}, {.index = index++}});
      module_.main.nodes[value].origin = annotated_[annotated_[output].inputs[0]].origin;
      values_[output] = {value, side};
    }
  }

  const Function& annotated_;
  Module module_;
  std::unordered_map<NodeId, Value> values_;  // For each parameter and region output.
};

}  // namespace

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
    // A constant is in no region, so one that is a result needs a copy to write it.
    const Node& result = function[id];
    const bool is_unwritten = ClassOf(result.op) == OpClass::kSource && result.op != Op::kParameter;
    const Node copy{
        .op = Op::kCopy, .inputs = {values[id]}, .origin = result.origin, .info = result.info};
    annotated.results.push_back(is_unwritten ? enclose(copy, back_ends[id]) : values[id]);
  }
  return annotated;
}

Side SideOfResults(const Node& node) {
  if (node.op == Op::kCall) return SideOf(node.attributes.name);
  return node.op == Op::kDeviceCopy && node.attributes.name == kDeviceName ? Side::kDevice
                                                                           : Side::kHost;
}

Module Partition(const Function& annotated, const RegionSet& regions,
                 std::span<const Side> parameters, Side results) {
  return Partitioner(annotated).Run(regions, parameters, results);
}

}  // namespace granary
