#include "compiler/fusion/fuse.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compiler/fusion/group_kernels.h"
#include "compiler/partition/back_ends.h"
#include "compiler/weights/lift_weights.h"
#include "ir/graph/canonical.h"
#include "ir/graph/checked_equalities.h"

namespace granary {
namespace {

Node Parameter(const StructInfo& info) {
  return {.op = Op::kParameter, .attributes = {.dtype = info.dtype, .shape = info.shape}};
}

bool StaysInMain(const Node& node, Concatenation concatenation) {
  return node.op == Op::kReshape || node.op == Op::kField || ClassOf(node.op) == OpClass::kEffect ||
         IsAssembled(node, concatenation);
}

// Copies a group into a function of its own. It goes depth first, so that the nodes around the
// group do not affect the order. The group's size bounds the recursion.
class Outliner {
 public:
  Outliner(const Function& function, const KernelGroup& group)
      : function_(function), group_(group) {
    NodeId result = Copy(group.back());
    if (ClassOf(kernel[result].op) == OpClass::kSource) {
      result = Must(kernel.Add({.op = Op::kCopy, .inputs = {result}}));
    }
    kernel.results = {result};
  }

  Function kernel;
  std::vector<NodeId> arguments;  // Nodes of the function that the group came from.

 private:
  NodeId Copy(NodeId id) {
    if (const auto found = copies_.find(id); found != copies_.end()) return found->second;
    if (!std::ranges::binary_search(group_, id)) {
      arguments.push_back(id);
      return copies_[id] = Must(kernel.Add(Parameter(function_[id].info)));
    }
    Node node = function_[id];
    for (NodeId& input : node.inputs) input = Copy(input);
    kernel.nodes.push_back(std::move(node));
    return copies_[id] = kernel.nodes.size() - 1;
  }

  const Function& function_;
  const KernelGroup& group_;
  std::unordered_map<NodeId, NodeId> copies_;
};

std::string JoinOrigins(const Function& function, const KernelGroup& group) {
  std::vector<std::string_view> origins;
  for (const NodeId id : group) {
    const Node& node = function[id];
    if (node.op == Op::kConstant || node.origin.empty()) continue;
    if (!std::ranges::contains(origins, node.origin)) origins.push_back(node.origin);
  }
  return Join(origins, ", ");
}

NodeId AddCall(Module& module, Function kernel, std::vector<NodeId> arguments, std::string origin) {
  module.functions.push_back(std::move(kernel));
  return Must(module.main.Add({.op = Op::kCall,
                               .inputs = std::move(arguments),
                               .attributes = {.index = std::ssize(module.functions) - 1},
                               .origin = std::move(origin)},
                              module.functions));
}

// Replaces each region of a partitioned module by its kernels, followed by its fused main.
Module FuseRegions(Module regions) {
  Module fused{.main = std::move(regions.main)};
  std::vector concatenations(regions.functions.size(), Concatenation::kAppending);
  for (const Node& node : fused.main.nodes) {
    if (node.op == Op::kCall && node.attributes.name == kCpuBackEnd)
      concatenations[node.attributes.index] = Concatenation::kInPlace;
  }
  std::vector<int64_t> positions;  // Of each region in `fused`.
  for (Function& region : regions.functions) {
    Module kernels = Fuse(std::move(region), concatenations[positions.size()]);
    for (Node& node : kernels.main.nodes) {
      if (node.op == Op::kCall) node.attributes.index += std::ssize(fused.functions);
    }
    for (Function& kernel : kernels.functions) fused.functions.push_back(std::move(kernel));
    positions.push_back(std::ssize(fused.functions));
    fused.functions.push_back(std::move(kernels.main));
  }
  for (Node& node : fused.main.nodes) {
    if (node.op == Op::kCall) node.attributes.index = positions[node.attributes.index];
  }
  return fused;
}

}  // namespace

Module Fuse(Function function, Concatenation concatenation) {
  const Function ordered = InCanonicalOrder(std::exchange(function, {}));
  Module module;
  std::vector<NodeId> in_main(ordered.nodes.size());
  for (const NodeId id : ordered.Parameters()) in_main[id] = Must(module.main.Add(ordered[id]));

  CheckedEqualities equalities;
  for (const KernelGroup& group : GroupKernels(ordered, concatenation)) {
    const NodeId root = group.back();
    equalities.Note(ordered[root]);
    if (group.size() == 1 && equalities.OnlyRenames(ordered, ordered[root])) {
      const Node& slice = ordered[root];
      const Result<NodeId> alias = module.main.Add({.op = Op::kReshape,
                                                    .inputs = {in_main[slice.inputs[0]]},
                                                    .attributes = {.shape = slice.info.shape},
                                                    .origin = slice.origin});
      if (alias) {
        in_main[root] = *alias;
        continue;
      }
    }
    if (StaysInMain(ordered[root], concatenation)) {
      Node node = ordered[root];
      for (NodeId& input : node.inputs) input = in_main[input];
      in_main[root] = Must(module.main.Add(std::move(node)));
      continue;
    }
    Outliner outlined(ordered, group);
    for (NodeId& argument : outlined.arguments) argument = in_main[argument];
    in_main[root] = AddCall(module, std::move(outlined.kernel), std::move(outlined.arguments),
                            JoinOrigins(ordered, group));
  }

  for (const NodeId result : ordered.results) module.main.results.push_back(in_main[result]);
  return module;
}

void FuseKernels(LiftedModel& model) {
  for (LiftedFunction& function : model.functions)
    function.run.module = FuseRegions(std::move(function.run.module));
}

}  // namespace granary
