#include "compiler/plan/plan_model.h"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/fusion/fuse.h"
#include "compiler/partition/partition.h"
#include "compiler/plan/assembly.h"
#include "compiler/plan/in_place.h"
#include "compiler/plan/merge_levels.h"
#include "compiler/plan/plan_buffers.h"
#include "compiler/plan/plan_calls.h"
#include "compiler/plan/plan_weights.h"
#include "compiler/plan/working_memory.h"
#include "compiler/weights/lift_weights.h"
#include "ir/expr/simplify.h"
#include "ir/expr/text.h"
#include "ir/graph/loop.h"
#include "ir/loops/intrinsic.h"

namespace granary {
namespace {

using Action = Plan::Action;
using Location = Plan::Location;
using Space = Plan::Space;
using Steps = Plan::Steps;
using Locations = std::vector<Location>;
using Operands = std::vector<Operand>;

constexpr int64_t kCounterBytes = sizeof(int64_t);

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

// A scatter whose updates are its own first input must keep that as it is.
bool CanScatterInPlace(const Function& kernel) {
  const Node& node = kernel[kernel.results[0]];
  return IsScatter(node.op) && node.inputs[0] != node.inputs[2];
}

// Whether `into` is where the next value of the state's tensor at `from` belongs.
bool IsNextOf(Location from, Location into) {
  return from.space == Space::kState && into == Location{Space::kNextState, from.position};
}

// Gives a loop's variables the extents of `carried`. Those may mention the variables, so all are
// read before any is written.
void AssignExtents(const std::vector<VaryingExtent>& varying, const Function& function,
                   std::span<const NodeId> carried, const std::string& origin, Steps& steps) {
  Steps writes;
  for (const auto& [variable, index, axis] : varying) {
    const Expr next = Expr::Variable(variable.name() + ".next");
    steps.push_back(
        {Action::kAssign, {}, {next, function[carried[index]].info.shape[axis]}, origin});
    writes.push_back({Action::kAssign, {}, {variable, next}, origin});
  }
  steps.append_range(writes);
}

// An output whose shape the inputs' shapes decide has its memory before the run starts.
void DropKnownReserves(const std::vector<Plan::Port>& outputs, const InputVariables& variables,
                       Steps& steps) {
  std::erase_if(steps, [&](const Plan::Step& step) {
    return step.action == Action::kReserve && step.arguments[0].space == Space::kOutput &&
           variables.Decide(outputs[step.arguments[0].position].shape);
  });
  for (Plan::Step& step : steps) {
    for (Steps& body : step.bodies) DropKnownReserves(outputs, variables, body);
  }
}

// A buffer of symbolic size is reserved just before the step that writes it, since the variables in
// its size may not be bound any earlier.
class Planner {
 public:
  // `model` must already have its ports and the source of its weights.
  Planner(const LiftedModel& lifted, PlannedModel& model, const Target& target,
          const VariantOptions& options)
      : functions_(lifted.functions),
        setup_(lifted.setup),
        model_(model),
        target_(target),
        calls_(model, options),
        working_(target.IsGpu() ? device_ : host_) {}

  void Run() {
    Plan& plan = model_.plan;
    Operands inputs;
    for (int64_t i = 0; i < std::ssize(plan.inputs); ++i) {
      inputs.push_back({{Space::kInput, i}});
    }
    Locations outputs;
    for (int64_t i = 0; i < std::ssize(plan.outputs); ++i) outputs.push_back({Space::kOutput, i});
    for (int64_t i = 0; i < std::ssize(plan.state); ++i) {
      inputs.push_back({{Space::kState, i}});
      outputs.push_back({Space::kNextState, i});
    }
    plan.steps = PlanNextFunction(inputs, outputs);
    CopyStateThatIsReadLater(plan.steps);
    DropKnownReserves(plan.outputs, InputVariables(plan), plan.steps);
    GRANARY_CHECK(next_function_ == functions_.size());
    plan.arena_bytes = host_.arena_bytes();
    plan.block_count = host_.block_count();
    plan.device_arena_bytes = device_.arena_bytes();
    plan.device_block_count = device_.block_count();

    PlanSetup();
    TensorTable stored = LayOutTensors(model_.weights.source, Space::kWeights, model_);
    model_.weights.tensors = std::move(stored.tensors);
    plan.weights_bytes = stored.bytes;
    MergeEqualKernels(model_);
  }

 private:
  // The target that a function's kernels are compiled for, and the memory that its values go in.
  struct VirtualDevice {
    Target target;
    WorkingMemory& memory;
  };

  VirtualDevice DeviceOn(Side side) {
    return side == Side::kDevice ? VirtualDevice{target_, device_}
                                 : VirtualDevice{HostOf(target_), host_};
  }

  Operands ArgumentsOf(const LiftedModule& lifted, const Operands& inputs) const {
    const auto weight = [](Space space, const Function& source, NodeId id) {
      return Operand{{space, id}, &source[id].info.shape};
    };
    const Function& setup = setup_.module.main;
    Operands arguments;
    for (const auto& [kind, index] : lifted.arguments) {
      switch (kind) {
        case ArgumentSource::Kind::kInput:
          arguments.push_back(inputs[index]);
          break;
        case ArgumentSource::Kind::kStored:
          arguments.push_back(weight(Space::kWeights, model_.weights.source, index));
          break;
        case ArgumentSource::Kind::kDerived:
          arguments.push_back(weight(Space::kDerived, setup, setup.results[index]));
          break;
      }
    }
    return arguments;
  }

  // Plans main or a body, which the planner meets in the order of LiftedModel::functions.
  Steps PlanNextFunction(const Operands& inputs, const Locations& results) {
    const LiftedModule& run = functions_[next_function_++].run;
    Steps steps;
    PlanFunction(run.module.main, run.module.functions, {target_, working_},
                 ArgumentsOf(run, inputs), results, steps);
    return steps;
  }

  // The setup runs on the host, and gives its results in the layouts in which a run reads them. Its
  // other values are in blocks, which the runtime frees when it is done.
  void PlanSetup() {
    Plan& plan = model_.plan;
    const TensorTable derived = LayOutTensors(setup_.module.main, Space::kDerived, model_);
    const Module setup = Fuse(ComputingTensors(setup_.module.main, derived));
    Locations results;
    for (const StoredTensor& tensor : derived.tensors)
      results.push_back({Space::kDerived, tensor.offset});
    WorkingMemory memory(std::nullopt);
    PlanFunction(setup.main, setup.functions, {HostOf(target_), memory}, ArgumentsOf(setup_, {}),
                 results, plan.setup_steps);
    plan.derived_bytes = derived.bytes;
    plan.block_count = std::max(plan.block_count, memory.block_count());
  }

  // A function whose steps are being planned.
  struct Frame {
    const Function& function;
    Buffers buffers;
    Assembly assembly;
    std::set<NodeId> opened;  // The concatenations that have their memory.
    WorkingMemory& memory;
    Steps& steps;
  };

  // Appends the steps of a function that calls regions or kernels.
  void PlanFunction(const Function& function, std::span<const Function> callees,
                    const VirtualDevice& device, const Operands& arguments,
                    const Locations& results, Steps& steps) {
    Frame frame{function,
                Buffers(function, arguments, results),
                Assembly(function, callees, variable_count_,
                         device.target.IsGpu() ? kWidestAccessBytes : 1),
                {},
                device.memory,
                steps};
    Buffers& buffers = frame.buffers;
    for (NodeId id = 0; id < function.nodes.size(); ++id) {
      const Node& node = function[id];
      if (node.op == Op::kParameter || node.op == Op::kReshape || node.op == Op::kField) continue;
      Operands inputs;
      for (const NodeId input : node.inputs) inputs.push_back(buffers[input]);
      const Part* part = frame.assembly.PartAt(id);
      if (part != nullptr) buffers.PlaceInside(id, part->whole, View(frame, *part, node));
      if (node.op == Op::kConcat) {
        Assemble(frame, id, inputs);
      } else if (part != nullptr) {
        Call(node, callees[node.attributes.index], device.target, inputs, buffers[id], steps);
      } else {
        if (node.op == Op::kCall && node.attributes.name.empty() &&
            CanScatterInPlace(callees[node.attributes.index])) {
          buffers.TakeOver(id, node.inputs[0]);
        }
        // Only a call of a region, a device copy and an extern call have a name and their own side.
        const VirtualDevice own =
            node.attributes.name.empty() ? device : DeviceOn(SideOfResults(node));
        PlanNode(function, node, callees, own, std::move(inputs), buffers.Place(id, own.memory),
                 steps);
      }
      buffers.FreeAfter(id);
    }
    for (size_t i = 0; i < results.size(); ++i) {
      const NodeId id = function.results[i];
      if (buffers[id].location == results[i]) continue;
      const Expr bytes = SymbolicBytes(function[id].info);
      if (IsNextOf(buffers[id].location, results[i])) {
        steps.push_back({Action::kExtend, {results[i]}, {bytes}, function[id].origin});
      } else {
        Copy(buffers[id], results[i], bytes, function[id].origin, steps);
      }
    }
    buffers.FreeResults();
  }

  // A scatter's kernel only applies the updates, to a copy of its first input or to that itself.
  void Call(const Node& node, const Function& kernel, const Target& target, Operands operands,
            const Operand& result, Steps& steps) {
    operands.push_back(result);
    if (!CanScatterInPlace(kernel)) {
      steps.push_back(calls_.PlanCall(kernel, target, operands, node.origin));
      return;
    }
    const Location source = std::exchange(operands[0], result).location;
    const Expr bytes = SymbolicBytes(node.info);
    // A journal would have to read the indices on the host, so a GPU copies its state instead.
    if (IsNextOf(source, result.location) && !target.IsGpu()) {
      const Shape& updates = kernel[kernel[kernel.results[0]].inputs[2]].info.shape;
      const Expr row_bytes = Simplify(updates[1] * ByteSize(node.info.dtype));
      steps.push_back({Action::kJournal,
                       {result.location, operands[1].location},
                       {bytes, updates[0], row_bytes},
                       node.origin});
    } else if (source != result.location) {
      steps.push_back({Action::kCopy, {source, result.location}, {bytes, 0}, node.origin});
    }
    Function in_place = kernel;
    in_place.nodes[kernel.results[0]].attributes.is_in_place = true;
    steps.push_back(calls_.PlanCall(in_place, target, operands, node.origin));
  }

  // Whether a concatenation that has been placed is the next value of the cache that it starts
  // with.
  bool AppendsToCache(const Frame& frame, NodeId id) const {
    const Node& node = frame.function[id];
    NodeId first = node.inputs[0];
    while (frame.function[first].op == Op::kReshape) first = frame.function[first].inputs[0];
    if (frame.function[first].op != Op::kParameter || node.attributes.axis != 0) return false;
    const Location from = frame.buffers[first].location;
    return IsNextOf(from, frame.buffers[id].location) && model_.plan.state[from.position].is_cache;
  }

  // Returns the buffer of an outermost concatenation. The first call makes room in it.
  Location Open(Frame& frame, NodeId id) {
    const Node& node = frame.function[id];
    const Location location = frame.buffers.Place(id, frame.memory)[0];
    if (!frame.opened.insert(id).second) return location;
    if (AppendsToCache(frame, id)) {
      frame.steps.push_back({Action::kExtend, {location}, {SymbolicBytes(node.info)}, node.origin});
    } else {
      Reserve(location, SymbolicBytes(node.info), node.origin, frame.steps);
    }
    for (const auto& [variable, value] : frame.assembly[id].abbreviations)
      frame.steps.push_back({Action::kAssign, {}, {variable, value}, node.origin});
    return location;
  }

  // Returns an operand for the place of `node` in a concatenation.
  Operand View(Frame& frame, const Part& part, const Node& node) {
    const Location whole = Open(frame, part.whole);
    // Even an empty tensor needs an address that can be read, which its offset may not give.
    const Expr count = ElementCount(node.info.shape);
    const Expr offset = count.AsInteger() || part.offset == 0
                            ? part.offset
                            : Select(Equal(count, 0), 0, part.offset);
    const Location view = frame.memory.NewView();
    frame.steps.push_back({Action::kView, {view, whole}, {offset}, node.origin});
    return {.location = view, .spacing = part.spacing};
  }

  // Copies those inputs of a concatenation that were not computed in place.
  void Assemble(Frame& frame, NodeId id, const Operands& inputs) {
    const Node& node = frame.function[id];
    if (frame.assembly.PartAt(id) == nullptr) Open(frame, id);
    for (const auto& [index, part] : frame.assembly[id].copies) {
      if (index == 0 && AppendsToCache(frame, id)) continue;
      const Node& input = frame.function[node.inputs[index]];
      if (!part.spacing) {
        const Locations ends = {inputs[index].location, Open(frame, part.whole)};
        frame.steps.push_back(
            {Action::kCopy, ends, {SymbolicBytes(input.info), part.offset}, node.origin});
        continue;
      }
      const Operand into = View(frame, part, input);
      frame.steps.push_back(
          calls_.PlanRowCopy(node.info.dtype, HostOf(target_), inputs[index], into, node.origin));
    }
  }

  void PlanNode(const Function& function, const Node& node, std::span<const Function> callees,
                const VirtualDevice& device, Operands inputs, const Locations& results,
                Steps& steps) {
    const Attributes& attributes = node.attributes;
    switch (node.op) {
      case Op::kCall:
        if (const Function& callee = callees[attributes.index]; !attributes.name.empty()) {
          PlanFunction(callee, callees, device, inputs, results, steps);
        } else if (const Expr bytes = SymbolicBytes(node.info); bytes.AsInteger() != 0) {
          // Memory that a scatter has taken over has its size, and must keep its contents.
          if (inputs.empty() || inputs[0].location != results[0])
            Reserve(results[0], bytes, node.origin, steps);
          Call(node, callee, device.target, std::move(inputs), {results[0]}, steps);
        }
        break;
      case Op::kDeviceCopy:
        Copy(inputs[0], results[0], SymbolicBytes(node.info), node.origin, steps);
        break;
      case Op::kExtern:
        for (size_t i = 0; i < results.size(); ++i)
          Reserve(results[i], SymbolicBytes(node.info.fields[i]), node.origin, steps);
        steps.push_back(calls_.PlanExtern(function, node, inputs, results));
        break;
      case Op::kDraw:
        steps.push_back({Action::kDraw, results, {}, node.origin});
        break;
      case Op::kRequire:
        steps.push_back({Action::kRequire, {}, attributes.values, node.origin});
        break;
      case Op::kBind:
        if (inputs.empty()) {
          steps.push_back(
              {Action::kAssign, {}, {attributes.shape[0], attributes.values[0]}, node.origin});
        } else {
          steps.push_back({Action::kBind, {inputs[0].location}, attributes.shape, node.origin});
        }
        break;
      case Op::kIf:
        PlanIf(node, inputs, results, steps);
        break;
      default:
        PlanLoop(function, node, inputs, results, steps);
    }
  }

  void PlanIf(const Node& node, const Operands& inputs, const Locations& results, Steps& steps) {
    Plan::Step step{Action::kIf, {inputs[0].location}, {}, node.origin};
    const Operands arguments(inputs.begin() + 1, inputs.end());
    while (step.bodies.size() < node.bodies.size())
      step.bodies.push_back(PlanNextFunction(arguments, results));
    steps.push_back(std::move(step));
  }

  // The carried values live in the buffers of the loop's results. Each iteration computes the next
  // values in other buffers and copies them back, unless it can update them in place. The condition
  // of a while is one more carried value, which comes first.
  void PlanLoop(const Function& function, const Node& node, const Operands& inputs,
                Locations results, Steps& steps) {
    const bool is_while = node.op == Op::kWhile;
    const size_t conditions = is_while ? 1 : 0;
    const size_t carried = conditions + node.attributes.index;
    const std::vector<VaryingExtent> varying = VaryingExtents(node);
    const std::vector<Expr> bytes = ResultBytes(*node.bodies[0]);
    const Expr& count = node.attributes.shape[0];
    // The dot keeps this name apart from the graph's variables.
    const Expr done = is_while ? count : Expr::Variable(Format("loop.{}", variable_count_++));

    const Location counter = working_.Allocate(kCounterBytes);
    Plan::Step loop{Action::kScan, {counter}, {done, count}, node.origin};
    if (is_while) {
      results.insert(results.begin(), working_.Allocate(bytes[0]));
      loop = {Action::kWhile, {counter, results[0]}, {done}, node.origin};
    }

    Operands arguments = {Operand{counter}};
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (i < carried) {
        const Expr initial = SymbolicBytes(function[node.inputs[i]].info);
        Copy(inputs[i], results[i], initial, node.origin, steps);
      }
      if (i >= conditions) arguments.push_back(i < carried ? Operand{results[i]} : inputs[i]);
    }
    AssignExtents(varying, function, std::span(node.inputs).subspan(conditions), node.origin,
                  steps);
    const Locations next = AllocateAll(bytes, working_);
    Steps body = PlanNextFunction(arguments, next);
    for (size_t i = 0; i < next.size(); ++i) {
      working_.Free(next[i], bytes[i]);
      if (bytes[i].AsInteger() == 0) continue;
      const bool varies = std::ranges::contains(varying, i - conditions, &VaryingExtent::carried);
      if (i < carried && CarryInPlace(body, results[i], next[i], varies)) continue;
      const Expr offset = i < carried ? 0 : done * bytes[i];
      if (i >= carried && is_while) {
        body.push_back({Action::kGrow, {results[i]}, {offset + bytes[i]}, node.origin});
      } else if (i >= carried) {
        Reserve(results[i], count * bytes[i], node.origin, steps);
      } else if (varies) {
        Reserve(results[i], bytes[i], node.origin, body);
      }
      body.push_back({Action::kCopy, {next[i], results[i]}, {bytes[i], offset}, node.origin});
    }
    AssignExtents(varying, *node.bodies[0], std::span(node.bodies[0]->results).subspan(conditions),
                  node.origin, body);
    loop.bodies.push_back(std::move(body));
    steps.push_back(std::move(loop));
    if (is_while) working_.Free(results[0], bytes[0]);
    working_.Free(counter, kCounterBytes);
  }

  // Appends a kReserve if the runtime may not know the size of `location` before the run starts.
  void Reserve(Location location, const Expr& bytes, const std::string& origin,
               Steps& steps) const {
    if (CanReserve(location.space))
      steps.push_back({Action::kReserve, {location}, {bytes}, origin});
  }

  void Copy(const Operand& from, Location into, const Expr& bytes, const std::string& origin,
            Steps& steps) {
    if (bytes.AsInteger() == 0) return;
    Reserve(into, bytes, origin, steps);
    steps.push_back({Action::kCopy, {from.location, into}, {bytes, 0}, origin});
  }

  std::span<const LiftedFunction> functions_;
  const LiftedModule& setup_;
  size_t next_function_ = 0;
  PlannedModel& model_;
  const Target& target_;
  CallPlanner calls_;
  WorkingMemory host_{Space::kArena};
  WorkingMemory device_{Space::kDeviceArena, Space::kDeviceBlock};
  WorkingMemory& working_;  // Whichever of those two is the target's.
  int variable_count_ = 0;  // Numbers the variables that the planner adds.
};

}  // namespace

Result<PlannedModel> PlanModel(LiftedModel lifted, std::span<const std::string> output_names,
                               std::span<const StateTensor> state, const Target& target,
                               const VariantOptions& options) {
  if (const std::vector<Target> levels = LevelsOf(target); levels.size() > 1) {
    std::vector<PlannedModel> models;
    for (const Target& level : levels)
      models.push_back(GRANARY_TRY(PlanModel(lifted, output_names, state, level, options)));
    return MergeLevels(std::move(models));
  }
  const LiftedModule& run = lifted.functions.front().run;
  const Function& function = run.module.main;
  GRANARY_CHECK(output_names.size() == function.results.size());
  PlannedModel model;
  for (const Node& input : std::span(function.nodes).first(run.InputCount())) {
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
  Plan& plan = model.plan;
  const size_t inputs = plan.inputs.size() - state.size();
  const size_t outputs = plan.outputs.size() - state.size();
  for (size_t i = 0; const auto& [initial, is_cache] : state) {
    plan.state.push_back({plan.inputs[inputs + i], plan.outputs[outputs + i], initial, is_cache});
    ++i;
  }
  plan.inputs.resize(inputs);
  plan.outputs.resize(outputs);
  model.weights.source = std::move(lifted.stored);
  Planner(lifted, model, target, options).Run();
  return model;
}

}  // namespace granary
