#include "compiler/link/runtime_plan.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "compiler/link/register_file.h"
#include "ir/graph/canonical.h"

namespace granary {
namespace {

using Action = Plan::Action;
using Space = Plan::Space;
using Registers = RuntimePlan::Registers;
using Steps = RuntimePlan::Steps;

void RaiseTo(size_t& maximum, size_t value) { maximum = std::max(maximum, value); }

// Rewrites a size from a kernel's own variables into those of one of its calls.
Expr AtCall(const Expr& size, const Plan::Step& call) {
  return Substitute(size, FromNumbered(call.values));
}

// Returns the table's fields that can be read off the input. Lowering the steps sets the others,
// and adds the scratch of GPU kernels to the device's memory.
runtime::ModelTable InitialScalars(const LinkInput& input) {
  const Plan& plan = input.plan;
  runtime::ModelTable table = {};
  table.required_features = HostOf(input.target).features;
  table.arena_bytes = plan.arena_bytes;
  table.weights_bytes = plan.weights_bytes;
  table.derived_bytes = plan.derived_bytes;
  table.block_count = plan.block_count;
  for (const KernelObject& kernel : input.kernels) {
    if (kernel.IsForGpu()) continue;
    RaiseTo(table.scratch_bytes, kernel.scratch_bytes.AsInteger().value_or(0));
    RaiseTo(table.thread_scratch_bytes, kernel.thread_scratch_bytes.AsInteger().value_or(0));
  }
  table.weights_fingerprint = input.weights_fingerprint;
  table.gpu.compute_capability = input.target.compute_capability;
  table.gpu.arena_bytes = plan.device_arena_bytes;
  table.gpu.block_count = plan.device_block_count;
  return table;
}

// A method that takes `steps` appends to them.
class RuntimePlanBuilder {
 public:
  explicit RuntimePlanBuilder(const LinkInput& input)
      : input_(input),
        plan_(input.plan),
        input_variables_(plan_),
        result_{.scalars = InitialScalars(input), .target_name = HostOf(input.target).name} {}

  Result<RuntimePlan> Run() && {
    for (const std::string& name : input_variables_.names()) registers_.Bind(name);
    result_.scalars.input_variable_count = input_variables_.names().size();
    for (const Plan::Port& port : plan_.inputs) {
      result_.inputs.push_back({GRANARY_TRY(Evaluate(port.shape, port.name, result_.shape_steps))});
    }
    for (const Plan::State& tensor : plan_.state) {
      const std::string& name = tensor.current.name;
      RuntimePlan::State& state = result_.state.emplace_back();
      state.current = {GRANARY_TRY(Evaluate(tensor.current.shape, name, result_.shape_steps))};
      state.initial_extents = GRANARY_TRY(Evaluate(tensor.initial, name, result_.shape_steps));
    }

    // The setup runs in a context of its own, so a run cannot reuse the registers that it computed.
    registers_.EnterBody();
    GRANARY_TRY(AddSteps(plan_.setup_steps, result_.setup_steps));
    registers_.LeaveBody();

    // Conditions on the inputs' shapes alone are hoisted, so that they fail before any kernel runs.
    // So are the variables that those shapes decide, since the outputs' shapes may mention them.
    for (const Plan::Step& step : plan_.steps) {
      if (SetsDerivedVariable(step)) GRANARY_TRY(AddStep(step, result_.shape_steps));
      if (step.action != Action::kRequire) continue;
      for (const Expr& condition : step.values) {
        if (!input_variables_.Decide({&condition, 1})) continue;
        GRANARY_TRY(Require(condition, step.origin, result_.shape_steps));
      }
    }
    result_.outputs.resize(plan_.outputs.size());
    GRANARY_TRY(EvaluateOutputShapes(/*depend_on_data=*/false, result_.shape_steps));
    GRANARY_TRY(AddSteps(plan_.steps, result_.steps));
    GRANARY_TRY(EvaluateOutputShapes(/*depend_on_data=*/true, result_.steps));
    for (size_t i = 0; i < plan_.state.size(); ++i) {
      const Plan::Port& next = plan_.state[i].next;
      result_.state[i].next_extents = GRANARY_TRY(Evaluate(next.shape, next.name, result_.steps));
    }
    result_.registers = registers_.initial_values();
    return std::move(result_);
  }

 private:
  // Computes the extents of the outputs whose shapes do, or do not, depend on data.
  Status EvaluateOutputShapes(bool depend_on_data, Steps& steps) {
    for (size_t i = 0; i < plan_.outputs.size(); ++i) {
      const Plan::Port& port = plan_.outputs[i];
      if (input_variables_.Decide(port.shape) == depend_on_data) continue;
      const std::string origin = Format("output '{}'", port.name);
      result_.outputs[i] = {GRANARY_TRY(Evaluate(port.shape, origin, steps)), depend_on_data};
    }
    return {};
  }

  bool SetsDerivedVariable(const Plan::Step& step) const {
    return step.action == Action::kAssign && input_variables_.Decide(step.values);
  }

  Status AddSteps(const Plan::Steps& planned, Steps& steps) {
    for (const Plan::Step& step : planned) {
      if (SetsDerivedVariable(step)) continue;
      if (step.action != Action::kRequire) {
        GRANARY_TRY(AddStep(step, steps));
        continue;
      }
      for (const Expr& condition : step.values) GRANARY_TRY(Require(condition, step.origin, steps));
    }
    return {};
  }

  Status AddStep(const Plan::Step& planned, Steps& steps) {
    RuntimePlan::Step step = {
        .action = planned.action, .origin = planned.origin, .arguments = planned.arguments};
    switch (planned.action) {
      case Action::kBind:
        step.values = {registers_.Bind(planned.values[0].name())};
        break;
      case Action::kIf:
        GRANARY_TRY(AddBranches(planned, step));
        break;
      case Action::kAssign:
      case Action::kScan:
      case Action::kWhile:
        step.values =
            GRANARY_TRY(Evaluate(std::span(planned.values).subspan(1), step.origin, steps));
        step.values.insert(step.values.begin(), registers_.Bind(planned.values[0].name()));
        for (const Plan::Steps& body : planned.bodies) GRANARY_TRY(AddBody(body, step));
        break;
      case Action::kCall:
        if (input_.kernels[planned.kernel].IsForGpu()) return AddLaunches(planned, step, steps);
        step.kernel_symbol = input_.kernels[planned.kernel].symbol;
        GRANARY_TRY(ReserveScratch(planned, steps));
        [[fallthrough]];
      default:
        step.index = planned.kernel;
        return AddWithValues(std::move(step), planned.values, steps);
    }
    steps.push_back(std::move(step));
    return {};
  }

  Status AddWithValues(RuntimePlan::Step step, std::span<const Expr> values, Steps& steps) {
    step.values = GRANARY_TRY(Evaluate(values, step.origin, steps));
    RaiseTo(result_.scalars.argument_count, step.arguments.size());
    RaiseTo(result_.scalars.variable_count, values.size());
    steps.push_back(std::move(step));
    return {};
  }

  Status AddLaunches(const Plan::Step& call, RuntimePlan::Step step, Steps& steps) {
    const KernelObject& kernel = input_.kernels[call.kernel];
    const Plan::Location scratch = ReserveDeviceScratch(kernel);
    if (scratch.space == Space::kDeviceBlock) {
      GRANARY_TRY(AddWithValues({Action::kReserve, call.origin, {}, {scratch}},
                                std::array{AtCall(kernel.scratch_bytes, call)}, steps));
    }
    step.action = Action::kLaunch;
    step.arguments.push_back(scratch);
    for (size_t i = 0; i < kernel.launches.size(); ++i) {
      std::vector<Expr> values = call.values;
      values.push_back(AtCall(kernel.launches[i].blocks, call));
      step.index = AddLaunch(kernel, i, call.origin);
      GRANARY_TRY(AddWithValues(step, values, steps));
    }
    return {};
  }

  // Returns where the kernel's scratch lies; all GPU kernels share it. Scratch of static size goes
  // after the plan's arena. Scratch of symbolic size is one more block.
  Plan::Location ReserveDeviceScratch(const KernelObject& kernel) {
    runtime::GpuTable& gpu = result_.scalars.gpu;
    if (const std::optional<int64_t> bytes = kernel.scratch_bytes.AsInteger()) {
      RaiseTo(gpu.arena_bytes, plan_.device_arena_bytes + *bytes);
      return {Space::kDeviceArena, plan_.device_arena_bytes};
    }
    gpu.block_count = plan_.device_block_count + 1;
    return {Space::kDeviceBlock, plan_.device_block_count};
  }

  // Lists one of the kernel's launches in the table, and returns its index there. The kernel's code
  // is listed on its first use.
  size_t AddLaunch(const KernelObject& kernel, size_t launch, const std::string& origin) {
    const auto [first, is_new] =
        first_functions_.try_emplace(kernel.symbol, result_.gpu_functions.size());
    if (is_new) {
      for (const Launch& each : kernel.launches)
        result_.gpu_functions.push_back({result_.gpu_modules.size(), &each});
      result_.gpu_modules.push_back(&kernel);
    }
    result_.gpu_launches.push_back({first->second + launch, origin});
    return result_.gpu_launches.size() - 1;
  }

  // A variable has a value after the step only if both branches bind it.
  Status AddBranches(const Plan::Step& planned, RuntimePlan::Step& step) {
    const std::set<std::string> first = GRANARY_TRY(AddBody(planned.bodies[0], step));
    const std::set<std::string> second = GRANARY_TRY(AddBody(planned.bodies[1], step));
    for (const std::string& variable : first) {
      if (second.contains(variable)) registers_.Bind(variable);
    }
    return {};
  }

  // Returns the variables that the body binds.
  Result<std::set<std::string>> AddBody(const Plan::Steps& body, RuntimePlan::Step& step) {
    registers_.EnterBody();
    GRANARY_TRY(AddSteps(body, step.bodies.emplace_back()));
    return registers_.LeaveBody();
  }

  // Scratch of static size needs no step, because it is allocated with the context.
  Status ReserveScratch(const Plan::Step& call, Steps& steps) {
    const KernelObject& kernel = input_.kernels[call.kernel];
    std::array sizes = {kernel.scratch_bytes, kernel.thread_scratch_bytes};
    if (StaticExtents(sizes)) return {};
    for (Expr& bytes : sizes) bytes = AtCall(bytes, call);
    const Registers values = GRANARY_TRY(Evaluate(sizes, call.origin, steps));
    steps.push_back({Action::kReserveScratch, call.origin, values});
    return {};
  }

  Status Require(const Expr& condition, const std::string& origin, Steps& steps) {
    if (!registers_.Assume(condition)) return {};
    RuntimePlan::Step step = {Action::kRequire, origin};
    step.values = {
        GRANARY_TRY(WithContext(origin, registers_.Compute(condition, step.formula.emplace())))};
    steps.push_back(std::move(step));
    return {};
  }

  // Returns the registers of `values`, and adds a kEvaluate for each one that is not computed yet.
  Result<Registers> Evaluate(std::span<const Expr> values, const std::string& origin,
                             Steps& steps) {
    Registers results;
    for (const Expr& value : values) {
      RuntimePlan::Formula formula;
      results.push_back(GRANARY_TRY(WithContext(origin, registers_.Compute(value, formula))));
      if (formula.instructions.empty()) continue;
      steps.push_back(
          {.action = Action::kEvaluate, .origin = origin, .formula = std::move(formula)});
    }
    return results;
  }

  const LinkInput& input_;
  const Plan& plan_;
  InputVariables input_variables_;
  RegisterFile registers_;
  RuntimePlan result_;
  std::map<std::string, size_t> first_functions_;  // Indices into gpu_functions, by kernel symbol.
};

}  // namespace

Result<RuntimePlan> MakeRuntimePlan(const LinkInput& input) {
  return RuntimePlanBuilder(input).Run();
}

}  // namespace granary
