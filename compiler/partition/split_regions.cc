#include "compiler/partition/split_regions.h"

#include <algorithm>

#include "compiler/partition/annotate.h"
#include "compiler/partition/back_ends.h"
#include "ir/text/token_reader.h"

namespace granary {
namespace {

RegionSummary Summarise(const Module& module, const Node& call, const Target& target,
                        std::span<const Side> parameters) {
  const Function& region = module.functions[call.attributes.index];
  RegionSummary summary{.back_end = call.attributes.name, .output_count = region.results.size()};
  summary.input_count = std::ranges::count_if(call.inputs, [&](NodeId id) {
    return id >= parameters.size() || parameters[id] != Side::kBoth;
  });
  for (const Node& node : region.nodes) {
    if (ClassOf(node.op) == OpClass::kSource || node.op == Op::kField) continue;
    ++summary.node_count;
    if (const std::string_view reason = ChooseBackEnd(node, target).reason; !reason.empty())
      summary.reasons.push_back(Format("{} of {}: {}", Name(node.op), Quote(node.origin), reason));
  }
  return summary;
}

// What annotating, merging and partitioning would make of a function that needs no copies and has
// one back end, in a fraction of their time.
Module AsOneRegion(const Function& function, std::string_view back_end) {
  Module module{{function}};
  Node call{.op = Op::kCall, .attributes = {.name = std::string(back_end)}};
  for (const NodeId id : function.Parameters())
    call.inputs.push_back(Must(module.main.Add(function[id])));
  const NodeId called = Must(module.main.Add(call, module.functions));
  for (int64_t index = 0; index < std::ssize(function.results); ++index) {
    const Node field{Op::kField, {called}, {.index = index}};
    module.main.results.push_back(function.results.size() == 1 ? called
                                                               : Must(module.main.Add(field)));
  }
  return module;
}

Module Split(const Function& function, const Target& target, std::span<const Side> parameters) {
  const auto back_end_of = [&](const Node& node) { return ChooseBackEnd(node, target).back_end; };
  const auto is_the_targets = [&](const Node& node) {
    return back_end_of(node) == BackEndOf(target);
  };
  if (std::ranges::all_of(function.nodes, is_the_targets))
    return AsOneRegion(function, BackEndOf(target));
  const Function annotated = Annotate(function, back_end_of);
  RegionSet regions = Must(RegionSet::Of(annotated, BackEndOf(target)));
  regions.Merge();
  return Partition(annotated, regions, parameters, target.IsGpu() ? Side::kDevice : Side::kHost);
}

}  // namespace

Module SplitIntoRegions(const Function& function, const Target& target,
                        std::span<const Side> parameters, const std::string& owner,
                        std::vector<RegionSummary>& summaries) {
  Module module = Split(function, target, parameters);
  for (const Node& node : module.main.nodes) {
    if (node.op == Op::kCall)
      summaries.emplace_back(Summarise(module, node, target, parameters)).owner = owner;
  }
  return module;
}

}  // namespace granary
