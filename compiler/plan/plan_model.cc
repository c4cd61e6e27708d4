#include "compiler/plan/plan_model.h"

#include <utility>

#include "compiler/fusion/fuse.h"
#include "compiler/passes/narrow_contractions.h"
#include "compiler/passes/use_winograd.h"
#include "compiler/plan/plan_buffers.h"
#include "compiler/plan/plan_calls.h"
#include "compiler/plan/working_memory.h"
#include "compiler/weights/lift_weights.h"
#include "ir/expr/text.h"

namespace granary {
namespace {

using Action = Plan::Action;
using Location = Plan::Location;
using Space = Plan::Space;
using Steps = Plan::Steps;
using Locations = std::vector<Location>;
using Operands = std::vector<Operand>;

constexpr int64_t kCounterBytes = sizeof(int64_t);

Operands ArgumentsOf(const LiftedPart& stage, const Operands& inputs, const Locations& derived) {
  Operands arguments;
  for (const auto& [kind, index] : stage.sources) {
    switch (kind) {
      case LiftedPart::Source::Kind::kInput:
        arguments.push_back(inputs[index]);
        break;
      case LiftedPart::Source::Kind::kStored:
        arguments.emplace_back(static_cast<NodeId>(index));
        break;
      case LiftedPart::Source::Kind::kDerived:
        arguments.emplace_back(derived[index]);
        break;
    }
  }
  return arguments;
}

bool IsFixed(const Operand& operand) {
  const auto* location = std::get_if<Location>(&operand);
  return location == nullptr || location->space == Space::kDerived;
}

std::vector<Expr> ResultBytes(const Function& function) {
  std::vector<Expr> bytes;
  bytes.reserve(function.results.size());
  for (const NodeId id : function.results) bytes.push_back(SymbolicBytes(function[id].info));
  return bytes;
}

Locations AllocateAll(const std::vector<Expr>& sizes, WorkingMemory& memory) {
  Locations locations;
  locations.reserve(sizes.size());
  for (const Expr& bytes : sizes) locations.push_back(memory.Allocate(bytes));
  return locations;
}

// Whoever writes a value reserves its memory first, since only then is its size sure to be known.
class Planner {
 public:
  // The plan of `model` must have its ports.
  Planner(PlannedModel& model, const Target& target, const VariantOptions& options)
      : model_(model),
        target_(target),
        input_variables_(model.plan.inputs),
        calls_(model, options),
        working_(target.IsGpu() ? device_ : host_) {}

  void Run(const Function& function) {
    Plan& plan = model_.plan;
    Operands inputs;
    for (int64_t i = 0; i < std::ssize(plan.inputs); ++i) {
      inputs.emplace_back(Location{Space::kInput, i});
    }
    Locations outputs;
    for (int64_t i = 0; i < std::ssize(plan.outputs); ++i) outputs.push_back({Space::kOutput, i});
    plan.steps = PlanFunction(function, nullptr, inputs, outputs);
    plan.arena_bytes = host_.arena_bytes();
    plan.block_count = host_.block_count();
    plan.device_arena_bytes = device_.arena_bytes();
    plan.device_block_count = device_.block_count();
    plan.derived_bytes = derived_.arena_bytes();
  }

 private:
  // What a module's kernels are compiled for, and where their values go.
  struct Machine {
    Target target;
    WorkingMemory& memory;
  };

  Machine MachineOn(Side side) {
    return side == Side::kDevice ? Machine{target_, device_} : Machine{HostOf(target_), host_};
  }

  // `owner` is the node whose body the function is, if any. The setup always runs on the host.
  Steps PlanFunction(const Function& function, const Node* owner, const Operands& inputs,
                     const Locations& results) {
    const Runs runs = owner == nullptr ? Runs::kAlways : Runs::kPerhaps;
    Function& stored = model_.weights.source;
    const auto [setup, run] = LiftWeights(
        target_.IsGpu() ? NarrowContractions(function) : UseWinograd(function), runs, stored);
    const Locations derived = AllocateAll(ResultBytes(setup.function), derived_);
    PlanModule(Fuse(setup.function), {HostOf(target_), derived_}, ArgumentsOf(setup, {}, {}),
               derived, model_.plan.setup_steps);

    const Operands arguments = ArgumentsOf(run, inputs, derived);
    const Side home = target_.IsGpu() ? Side::kDevice : Side::kHost;
    std::vector<Side> sides;
    for (const Operand& argument : arguments)
      sides.push_back(IsFixed(argument) ? Side::kBoth : home);
    const Module regions = SplitIntoRegions(run.function, target_, sides,
                                            owner == nullptr ? "" : owner->origin, model_.regions);
    Steps steps;
    PlanModule(regions, MachineOn(home), arguments, results, steps);
    return steps;
  }

  // The module's functions are kernels, or else regions.
  void PlanModule(const Module& module, const Machine& machine, const Operands& arguments,
                  const Locations& results, Steps& steps) {
    const Function& main = module.main;
    Buffers buffers(main, arguments, results);
    for (NodeId id = 0; id < main.nodes.size(); ++id) {
      const Node& node = main[id];
      if (node.op == Op::kParameter || node.op == Op::kReshape || node.op == Op::kField) continue;
      Operands inputs;
      for (const NodeId input : node.inputs) inputs.push_back(buffers[input]);
      // A region, a device copy and an extern call each say where they run.
      const Machine own = node.attributes.name.empty() ? machine : MachineOn(SideOfResults(node));
      PlanNode(module, node, own, inputs, buffers.Place(id, own.memory), steps);
      buffers.FreeAfter(id);
    }
    for (size_t i = 0; i < results.size(); ++i) {
      const NodeId id = main.results[i];
      if (buffers[id] == Operand(results[i])) continue;
      Copy(buffers[id], results[i], SymbolicBytes(main[id].info), main[id].origin, steps);
    }
    buffers.FreeResults();
  }

  void PlanNode(const Module& module, const Node& node, const Machine& machine,
                const Operands& inputs, const Locations& results, Steps& steps) {
    const Attributes& attributes = node.attributes;
    switch (node.op) {
      case Op::kCall:
        if (const Function& callee = module.functions[attributes.index]; !attributes.name.empty()) {
          PlanModule(Fuse(callee), machine, inputs, results, steps);
        } else if (const Expr bytes = SymbolicBytes(node.info); bytes.AsInteger() != 0) {
          Reserve(results[0], bytes, node.origin, steps);
          steps.push_back(calls_.PlanCall(callee, machine.target, inputs, results[0], node.origin));
        }
        break;
      case Op::kDeviceCopy:
        Copy(inputs[0], results[0], SymbolicBytes(node.info), node.origin, steps);
        break;
      case Op::kExtern:
        for (size_t i = 0; i < results.size(); ++i)
          Reserve(results[i], SymbolicBytes(node.info.fields[i]), node.origin, steps);
        steps.push_back(calls_.PlanExtern(module.main, node, inputs, results));
        break;
      case Op::kRequire:
        steps.push_back({Action::kRequire, {}, attributes.values, node.origin});
        break;
      case Op::kBind:
        steps.push_back({Action::kBind, {calls_.Locate(inputs[0])}, attributes.shape, node.origin});
        break;
      case Op::kIf:
        PlanIf(node, inputs, results, steps);
        break;
      default:
        PlanLoop(node, inputs, results, steps);
    }
  }

  void PlanIf(const Node& node, const Operands& inputs, const Locations& results, Steps& steps) {
    Plan::Step step{Action::kIf, {calls_.Locate(inputs[0])}, {}, node.origin};
    const Operands arguments(inputs.begin() + 1, inputs.end());
    for (const auto& body : node.bodies) {
      step.bodies.push_back(PlanFunction(*body, &node, arguments, results));
    }
    steps.push_back(std::move(step));
  }

  // The carried values live in the loop's results. An iteration computes the next ones beside them,
  // and then copies those over. A while's condition is one more carried value, before the others.
  void PlanLoop(const Node& node, const Operands& inputs, Locations results, Steps& steps) {
    const bool stops = node.op == Op::kWhile;
    const size_t carried = node.attributes.index + (stops ? 1 : 0);
    const std::vector<Expr> bytes = ResultBytes(*node.bodies[0]);
    const Expr& count = node.attributes.shape[0];
    // The dot keeps this name apart from the graph's variables.
    const Expr done = stops ? count : Expr::Variable(Format("loop.{}", loops_++));

    const Location counter = working_.Allocate(kCounterBytes);
    Plan::Step loop{Action::kScan, {counter}, {done, count}, node.origin};
    if (stops) {
      results.insert(results.begin(), working_.Allocate(bytes[0]));
      loop = {Action::kWhile, {counter, results[0]}, {done}, node.origin};
    }

    Operands arguments = {counter};
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (i < carried) Copy(inputs[i], results[i], bytes[i], node.origin, steps);
      if (i > 0 || !stops) arguments.push_back(i < carried ? results[i] : inputs[i]);
    }
    const Locations next = AllocateAll(bytes, working_);
    Steps body = PlanFunction(*node.bodies[0], &node, arguments, next);
    for (size_t i = 0; i < next.size(); ++i) {
      working_.Free(next[i], bytes[i]);
      if (bytes[i].AsInteger() == 0) continue;
      const Expr offset = i < carried ? 0 : done * bytes[i];
      if (i >= carried && stops) {
        body.push_back({Action::kGrow, {results[i]}, {offset + bytes[i]}, node.origin});
      } else if (i >= carried) {
        Reserve(results[i], count * bytes[i], node.origin, steps);
      }
      body.push_back({Action::kCopy, {next[i], results[i]}, {bytes[i], offset}, node.origin});
    }
    loop.bodies.push_back(std::move(body));
    steps.push_back(std::move(loop));
    if (stops) working_.Free(results[0], bytes[0]);
    working_.Free(counter, kCounterBytes);
  }

  void Reserve(Location location, const Expr& bytes, const std::string& origin,
               Steps& steps) const {
    if (location.space == Space::kBlock || location.space == Space::kDeviceBlock ||
        (location.space == Space::kOutput &&
         !input_variables_.Decide(model_.plan.outputs[location.position].shape))) {
      steps.push_back({Action::kReserve, {location}, {bytes}, origin});
    }
  }

  void Copy(const Operand& from, Location into, const Expr& bytes, const std::string& origin,
            Steps& steps) {
    if (bytes.AsInteger() == 0) return;
    Reserve(into, bytes, origin, steps);
    steps.push_back({Action::kCopy, {calls_.Locate(from), into}, {bytes, 0}, origin});
  }

  PlannedModel& model_;
  const Target& target_;
  InputVariables input_variables_;
  CallPlanner calls_;
  WorkingMemory host_{Space::kArena};
  WorkingMemory device_{Space::kDeviceArena, Space::kDeviceBlock};
  WorkingMemory& working_;  // On the target's side, where control flow keeps its values.
  WorkingMemory derived_{Space::kDerived};
  int loops_ = 0;
};

}  // namespace

Result<PlannedModel> PlanModel(const Function& function, std::span<const std::string> output_names,
                               const Target& target, const VariantOptions& options) {
  GRANARY_CHECK(output_names.size() == function.results.size());
  PlannedModel model;
  for (const NodeId id : function.Parameters()) {
    const Node& input = function[id];
    for (const Expr& extent : input.info.shape) {
      if (extent.kind() != ExprKind::kConstant && extent.kind() != ExprKind::kVariable) {
        return Fail("input '{}' has the extent {}, which is neither a number nor a variable",
                    input.origin, Print(extent));
      }
    }
    model.plan.inputs.push_back({input.origin, input.info.dtype, input.info.shape});
  }
  for (size_t i = 0; i < output_names.size(); ++i) {
    const StructInfo& info = function[function.results[i]].info;
    model.plan.outputs.push_back({output_names[i], info.dtype, info.shape});
  }
  Planner(model, target, options).Run(function);
  return model;
}

}  // namespace granary
