#include "compiler/partition/split_regions.h"

#include <algorithm>
#include <span>
#include <utility>

#include "compiler/partition/back_ends.h"
#include "compiler/partition/partition.h"
#include "compiler/partition/region_set.h"
#include "compiler/target/target.h"
#include "compiler/weights/lift_weights.h"
#include "ir/text/token_reader.h"

namespace granary {
namespace {

Side HomeOf(const Target& target) { return target.IsGpu() ? Side::kDevice : Side::kHost; }

// Whether node `id` of a partitioned main is a weight, either stored or derived.
bool IsWeight(NodeId id, std::span<const Side> parameters) {
  return id < parameters.size() && parameters[id] == Side::kBoth;
}

RegionSummary Summarize(const Module& module, const Node& call, const Target& target,
                        std::span<const Side> parameters) {
  const Function& region = module.functions[call.attributes.index];
  RegionSummary summary{.back_end = call.attributes.name, .output_count = region.results.size()};
  summary.input_count =
      std::ranges::count_if(call.inputs, [&](NodeId id) { return !IsWeight(id, parameters); });
  for (const Node& node : region.nodes) {
    if (ClassOf(node.op) == OpClass::kSource || node.op == Op::kField) continue;
    ++summary.node_count;
    if (const std::string_view reason = ChooseBackEnd(node, target).reason; !reason.empty())
      summary.reasons.push_back(Format("{} of {}: {}", Name(node.op), Quote(node.origin), reason));
  }
  return summary;
}

// A fast path for a function that has one back end and so needs no copies.
Module AsOneRegion(Function function, std::string_view back_end) {
  Module module;
  const Function& region = module.functions.emplace_back(std::move(function));
  Node call{.op = Op::kCall, .attributes = {.name = std::string(back_end)}};
  for (const NodeId id : region.Parameters())
    call.inputs.push_back(Must(module.main.Add(region[id])));
  const NodeId called = Must(module.main.Add(call, module.functions));
  for (int64_t index = 0; index < std::ssize(region.results); ++index) {
    const Node field{Op::kField, {called}, {.index = index}};
    module.main.results.push_back(region.results.size() == 1 ? called
                                                             : Must(module.main.Add(field)));
  }
  return module;
}

Module Split(Function function, const Target& target, std::span<const Side> parameters) {
  const auto back_end_of = [&](const Node& node) { return ChooseBackEnd(node, target).back_end; };
  const auto runs_on_target = [&](const Node& node) {
    return back_end_of(node) == BackEndOf(target);
  };
  if (std::ranges::all_of(function.nodes, runs_on_target))
    return AsOneRegion(std::move(function), BackEndOf(target));
  const Function annotated = Annotate(function, back_end_of);
  RegionSet regions = Must(RegionSet::Of(annotated, BackEndOf(target)));
  regions.Merge();
  return Partition(annotated, regions, parameters, HomeOf(target));
}

// Splits a model's functions in pre-order, since where a body's arguments are depends on how the
// function around it was split.
class Splitter {
 public:
  Splitter(LiftedModel& model, const Target& target) : model_(model), target_(target) {}

  std::vector<RegionSummary> Run() && {
    SplitNextFunction(std::vector(model_.functions.front().run.InputCount(), HomeOf(target_)));
    return std::move(summaries_);
  }

 private:
  // `sides` says where the function's inputs are. Its other arguments are weights.
  void SplitNextFunction(std::vector<Side> sides) {
    LiftedFunction& function = model_.functions[next_++];
    Module& module = function.run.module;
    sides.resize(function.run.arguments.size(), Side::kBoth);
    module = Split(std::move(module.main), target_, sides);
    for (const Node& node : module.main.nodes) {
      if (node.op == Op::kCall)
        summaries_.emplace_back(Summarize(module, node, target_, sides)).owner = function.owner;
    }
    for (const Node& node : module.main.nodes) {
      if (node.op == Op::kCall) SplitBodies(module.functions[node.attributes.index], node, sides);
    }
  }

  // An if or a loop passes its inputs to its bodies by reference, so a weight stays on both sides,
  // even through reshapes. The exceptions are a loop's counter and carried values, which it owns.
  void SplitBodies(const Function& region, const Node& call, std::span<const Side> parameters) {
    std::vector<Side> sides;  // Of the region's nodes.
    auto argument = call.inputs.begin();
    for (const Node& node : region.nodes) {
      const bool is_weight = node.op == Op::kParameter
                                 ? IsWeight(*argument++, parameters)
                                 : node.op == Op::kReshape && sides[node.inputs[0]] == Side::kBoth;
      sides.push_back(is_weight ? Side::kBoth : HomeOf(target_));
      for (const auto& body : node.bodies) {
        const size_t owned = node.op == Op::kIf ? 0 : 1 + node.attributes.index;
        std::vector<Side> inputs(owned, HomeOf(target_));
        for (const NodeId input : std::span(node.inputs).last(body->Parameters().size() - owned))
          inputs.push_back(sides[input]);
        SplitNextFunction(std::move(inputs));
      }
    }
  }

  LiftedModel& model_;
  const Target& target_;
  size_t next_ = 0;  // In model_.functions.
  std::vector<RegionSummary> summaries_;
};

}  // namespace

std::vector<RegionSummary> SplitRegions(LiftedModel& model, const Target& target) {
  return Splitter(model, target).Run();
}

}  // namespace granary
