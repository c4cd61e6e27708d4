#include "compiler/graph/plan_model.h"

#include <map>
#include <optional>
#include <ranges>
#include <utility>

#include "compiler/graph/arena.h"
#include "compiler/graph/extents.h"
#include "compiler/graph/fuse.h"
#include "compiler/graph/lift_weights.h"
#include "ir/graph/canonical.h"
#include "ir/graph/text.h"

namespace granary {
namespace {

using Location = Plan::Location;
using Space = Plan::Space;
using Source = Stage::Source;

Status CheckStatic(const Function& function) {
  for (const Node& node : function.nodes) {
    if (!StaticCount(node.info.shape)) {
      return Fail(
          "'{}' has the type {}, and symbolic extents are not supported: fix them with --dim",
          node.origin, Print(node.info));
    }
  }
  return {};
}

Plan::Port MakePort(std::string name, const StructInfo& info) {
  return {std::move(name), info.dtype, StaticExtents(info.shape).value()};
}

// Where the value of each call in `main` lives. Results are the caller's tensors if the arena is a
// context's, and otherwise stay in the arena for good.
std::vector<Location> PlaceValues(const Function& main, Space space, Arena& arena) {
  const std::vector<NodeId> owners = MemoryOwners(main);
  std::vector<int> reads_left(main.nodes.size());
  for (const Node& node : main.nodes) {
    if (node.op != Op::kCall) continue;
    for (const NodeId input : node.inputs) ++reads_left[owners[input]];
  }

  std::vector<Location> locations(main.nodes.size(), {space, 0});
  for (int64_t index = 0; index < std::ssize(main.results); ++index) {
    const NodeId owner = owners[main.results[index]];
    ++reads_left[owner];
    if (space == Space::kArena) locations[owner] = {Space::kOutput, index};
  }

  for (NodeId id = 0; id < main.nodes.size(); ++id) {
    if (main[id].op == Op::kReshape) locations[id] = locations[owners[id]];
    if (main[id].op != Op::kCall) continue;
    // Before the arguments are freed, so that it overlaps none of them.
    if (locations[id].space == space)
      locations[id].position = arena.Allocate(ByteSize(main[id].info));
    for (const NodeId input : main[id].inputs) {
      const NodeId owner = owners[input];
      if (main[owner].op == Op::kCall && --reads_left[owner] == 0) {
        arena.Free(locations[owner].position, ByteSize(main[owner].info));
      }
    }
  }
  return locations;
}

class Planner {
 public:
  Planner(Function stored, const Target& target) : target_(target) {
    model_.weights.source = std::move(stored);
  }

  PlannedModel Run(const Stage& setup, const Stage& run) && {
    Plan& plan = model_.plan;
    PlannedStage planned = PlanStage(setup, Space::kDerived);
    plan.setup_calls = std::move(planned.calls);
    plan.derived_bytes = planned.bytes;
    derived_ = std::move(planned.results);

    planned = PlanStage(run, Space::kArena);
    plan.calls = std::move(planned.calls);
    plan.arena_bytes = planned.bytes;
    return std::move(model_);
  }

 private:
  struct PlannedStage {
    std::vector<Plan::Call> calls;
    std::vector<Location> results;
    int64_t bytes;
  };

  // A value in memory, or a source that is not located until its layout is known.
  struct Argument {
    std::optional<Source> source;
    Location location;
  };

  PlannedStage PlanStage(const Stage& stage, Space space) {
    const Module module = Fuse(stage.function);
    const Function& main = module.main;
    Arena arena;
    const std::vector<Location> locations = PlaceValues(main, space, arena);
    const std::vector<NodeId> owners = MemoryOwners(main);

    PlannedStage planned{.bytes = arena.size()};
    for (NodeId id = 0; id < main.nodes.size(); ++id) {
      const Node& node = main[id];
      if (node.op != Op::kCall || ByteSize(node.info) == 0) continue;
      std::vector<Argument> arguments;
      for (const NodeId input : node.inputs) {
        Argument& argument = arguments.emplace_back(std::nullopt, locations[input]);
        // Main's parameters are its first nodes.
        if (owners[input] < stage.sources.size()) argument.source = stage.sources[owners[input]];
      }
      const Function& kernel = module.functions[node.attributes.index];
      planned.calls.push_back(PlanCall(kernel, arguments, node.origin));
      planned.calls.back().arguments.push_back(locations[id]);
    }
    for (const NodeId result : main.results) planned.results.push_back(locations[result]);
    return planned;
  }

  Plan::Call PlanCall(const Function& kernel, const std::vector<Argument>& arguments,
                      const std::string& origin) {
    std::vector<bool> is_stored;
    for (const NodeId parameter : kernel.Parameters()) {
      is_stored.push_back(CanPack(arguments[is_stored.size()].source, kernel[parameter].info));
    }
    Plan::Call call{.kernel = Intern(kernel, is_stored, origin), .origin = origin};
    const Variant& variant = model_.kernels[call.kernel].variant;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const auto& [source, location] = arguments[i];
      call.arguments.push_back(source ? Locate(*source, variant.panel_widths[i]) : location);
    }
    return call;
  }

  // Choosing a variant lowers the kernel, so equal layers share that too.
  size_t Intern(const Function& kernel, const std::vector<bool>& is_stored,
                const std::string& origin) {
    const auto known = kernels_.try_emplace(CanonicalEncoding(kernel)).first;
    auto& [encoding, choices] = *known;
    if (const auto found = choices.find(is_stored); found != choices.end()) return found->second;

    Function ordered = InCanonicalOrder(kernel);
    Variant variant = ChooseVariant(ordered, is_stored, target_);
    for (const size_t index : std::views::values(choices)) {
      if (model_.kernels[index].variant == variant) return choices[is_stored] = index;
    }
    model_.kernels.push_back({encoding, std::move(ordered), std::move(variant), origin});
    return choices[is_stored] = model_.kernels.size() - 1;
  }

  // Panels cut the last axis, so a reshape on the way to the kernel must have kept it.
  bool CanPack(const std::optional<Source>& source, const StructInfo& parameter) const {
    return source && source->kind == Source::Kind::kStored &&
           HaveSameLastExtent(model_.weights.source[source->index].info.shape, parameter.shape);
  }

  Location Locate(const Source& source, int64_t panel_width) {
    switch (source.kind) {
      case Source::Kind::kInput:
        return {Space::kInput, static_cast<int64_t>(source.index)};
      case Source::Kind::kStored:
        return {Space::kWeights, Store(source.index, panel_width)};
      case Source::Kind::kDerived:
        return derived_[source.index];
    }
    std::unreachable();
  }

  int64_t Store(NodeId value, int64_t panel_width) {
    int64_t& end = model_.plan.weights_bytes;
    const auto [entry, is_new] = offsets_.try_emplace({value, panel_width}, end);
    if (is_new) {
      model_.weights.tensors.push_back({value, panel_width, end});
      end += AlignUp(StoredBytes(model_.weights.source[value].info, panel_width));
    }
    return entry->second;
  }

  const Target& target_;
  PlannedModel model_;
  std::vector<Location> derived_;
  // Positions in model_.kernels, by encoding and by which parameters are stored.
  std::map<std::string, std::map<std::vector<bool>, size_t>> kernels_;
  std::map<std::pair<NodeId, int64_t>, int64_t> offsets_;  // By value and panel width.
};

}  // namespace

Result<PlannedModel> PlanModel(const Function& function, std::span<const std::string> output_names,
                               const Target& target) {
  GRANARY_CHECK(output_names.size() == function.results.size());
  GRANARY_TRY(CheckStatic(function));

  LiftedModel lifted = LiftWeights(function);
  PlannedModel model = Planner(std::move(lifted.stored), target).Run(lifted.setup, lifted.run);
  for (const NodeId id : function.Parameters()) {
    model.plan.inputs.push_back(MakePort(function[id].origin, function[id].info));
  }
  for (size_t i = 0; i < output_names.size(); ++i) {
    model.plan.outputs.push_back(MakePort(output_names[i], function[function.results[i]].info));
  }
  return model;
}

}  // namespace granary
