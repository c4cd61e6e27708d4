#include "compiler/link/assemble.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "compiler/link/assemble_gpu.h"
#include "compiler/link/register_file.h"
#include "ir/graph/canonical.h"

namespace granary {
namespace {

using Action = Plan::Action;
using Registers = RuntimePlan::Registers;
using Steps = RuntimePlan::Steps;

// The runtime's enumerators start with the plan's, in the same order.
static_assert(std::to_underlying(Action::kExtern) == std::to_underlying(runtime::Action::kExtern));
static_assert(std::to_underlying(Plan::Space::kDeviceBlock) ==
              std::to_underlying(runtime::Space::kDeviceBlock));

int64_t X86Level(const Target& target) {
  if (target.architecture != Architecture::kX86) return 0;
  GRANARY_CHECK(target.llvm_cpu.starts_with("x86-64-v"));
  return target.has_byte_dot ? runtime::kVnniLevel : target.llvm_cpu.back() - '0';
}

void Raise(size_t& most, size_t need) { most = std::max(most, need); }

// A size in a kernel's own variables, in those of its call.
Expr AtCall(const Expr& size, const Plan::Step& call) {
  return Substitute(size, FromNumbered(call.values));
}

runtime::ModelTable Scalars(const LinkInput& input) {
  const Plan& plan = input.plan;
  runtime::ModelTable table = {.x86_level = X86Level(HostOf(input.target))};
  table.arena_bytes = plan.arena_bytes;
  table.weights_bytes = plan.weights_bytes;
  table.derived_bytes = plan.derived_bytes;
  table.block_count = plan.block_count;
  for (const KernelObject& kernel : input.kernels) {
    if (kernel.IsForGpu()) continue;
    Raise(table.scratch_bytes, kernel.scratch_bytes.AsInteger().value_or(0));
    Raise(table.thread_scratch_bytes, kernel.thread_scratch_bytes.AsInteger().value_or(0));
  }
  table.weights_fingerprint = input.weights_fingerprint;
  return table;
}

class Assembler {
 public:
  explicit Assembler(const LinkInput& input)
      : input_(input),
        plan_(input.plan),
        input_variables_(plan_.inputs),
        assembly_{.scalars = Scalars(input)},
        gpu_(input, assembly_) {}

  Result<RuntimePlan> Run() && {
    for (const std::string& name : input_variables_.names()) registers_.Bind(name);
    assembly_.scalars.input_variable_count = input_variables_.names().size();
    for (const Plan::Port& port : plan_.inputs) {
      assembly_.inputs.push_back(
          {GRANARY_TRY(Evaluate(port.shape, port.name, assembly_.shape_steps))});
    }
    if (!assembly_.shape_steps.empty()) return Fail("an input's extent is a formula");

    // The setup has a context of its own.
    registers_.EnterBody();
    GRANARY_TRY(AddSteps(plan_.setup_steps, assembly_.setup_steps));
    registers_.LeaveBody();

    for (const Plan::Step& step : plan_.steps) {
      if (step.action != Action::kRequire) continue;
      for (const Expr& condition : step.values) {
        if (!input_variables_.Decide({&condition, 1})) continue;
        GRANARY_TRY(Require(condition, step.origin, assembly_.shape_steps));
      }
    }
    assembly_.outputs.resize(plan_.outputs.size());
    GRANARY_TRY(MeasureOutputs(false, assembly_.shape_steps));
    GRANARY_TRY(AddSteps(plan_.steps, assembly_.steps));
    GRANARY_TRY(MeasureOutputs(true, assembly_.steps));
    if (input_.target.IsGpu()) gpu_.GroupReplays(assembly_.steps);
    assembly_.registers = registers_.initial_values();
    return std::move(assembly_);
  }

 private:
  Status MeasureOutputs(bool depend_on_data, Steps& steps) {
    for (size_t i = 0; i < plan_.outputs.size(); ++i) {
      const Plan::Port& port = plan_.outputs[i];
      if (input_variables_.Decide(port.shape) == depend_on_data) continue;
      const std::string origin = Format("output '{}'", port.name);
      assembly_.outputs[i] = {GRANARY_TRY(Evaluate(port.shape, origin, steps)), depend_on_data};
    }
    return {};
  }

  Status AddSteps(const Plan::Steps& planned, Steps& steps) {
    for (const Plan::Step& step : planned) {
      if (step.action != Action::kRequire) {
        GRANARY_TRY(AddStep(step, steps));
        continue;
      }
      for (const Expr& condition : step.values) GRANARY_TRY(Require(condition, step.origin, steps));
    }
    return {};
  }

  Status AddStep(const Plan::Step& planned, Steps& steps) {
    RuntimePlan::Step step = {static_cast<runtime::Action>(planned.action), planned.origin};
    for (const auto& [space, position] : planned.arguments) {
      step.arguments.push_back({static_cast<runtime::Space>(space), static_cast<size_t>(position)});
    }
    switch (planned.action) {
      case Action::kBind:
        step.values = {registers_.Bind(planned.values[0].name())};
        break;
      case Action::kIf:
        GRANARY_TRY(AddBranches(planned, step));
        break;
      case Action::kScan:
      case Action::kWhile:
        step.values =
            GRANARY_TRY(Evaluate(std::span(planned.values).subspan(1), step.origin, steps));
        step.values.insert(step.values.begin(), registers_.Bind(planned.values[0].name()));
        GRANARY_TRY(AddBody(planned.bodies[0], step));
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
    step.is_static = StaticExtents(values).has_value();
    Raise(assembly_.scalars.argument_count, step.arguments.size());
    Raise(assembly_.scalars.variable_count, values.size());
    steps.push_back(std::move(step));
    return {};
  }

  Status AddLaunches(const Plan::Step& call, RuntimePlan::Step step, Steps& steps) {
    const KernelObject& kernel = input_.kernels[call.kernel];
    const runtime::Location scratch = gpu_.ScratchFor(kernel);
    if (scratch.space == runtime::Space::kDeviceBlock) {
      GRANARY_TRY(AddWithValues({runtime::Action::kReserve, call.origin, {}, {scratch}},
                                std::array{AtCall(kernel.scratch_bytes, call)}, steps));
    }
    step.action = runtime::Action::kLaunch;
    step.arguments.push_back(scratch);
    for (size_t i = 0; i < kernel.launches.size(); ++i) {
      std::vector<Expr> values = call.values;
      values.push_back(AtCall(kernel.launches[i].blocks, call));
      step.index = gpu_.AddLaunch(kernel, i, call.origin);
      GRANARY_TRY(AddWithValues(step, values, steps));
    }
    return {};
  }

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

  Status ReserveScratch(const Plan::Step& call, Steps& steps) {
    const KernelObject& kernel = input_.kernels[call.kernel];
    std::array sizes = {kernel.scratch_bytes, kernel.thread_scratch_bytes};
    if (StaticExtents(sizes)) return {};
    for (Expr& bytes : sizes) bytes = AtCall(bytes, call);
    const Registers values = GRANARY_TRY(Evaluate(sizes, call.origin, steps));
    steps.push_back({runtime::Action::kReserveScratch, call.origin, values});
    return {};
  }

  Status Require(const Expr& condition, const std::string& origin, Steps& steps) {
    if (!registers_.Assume(condition)) return {};
    RuntimePlan::Step step = {runtime::Action::kRequire, origin};
    step.values = {
        GRANARY_TRY(WithContext(origin, registers_.Compute(condition, step.formula.emplace())))};
    steps.push_back(std::move(step));
    return {};
  }

  Result<Registers> Evaluate(std::span<const Expr> values, const std::string& origin,
                             Steps& steps) {
    Registers results;
    for (const Expr& value : values) {
      RuntimePlan::Formula formula;
      results.push_back(GRANARY_TRY(WithContext(origin, registers_.Compute(value, formula))));
      if (formula.operations.empty()) continue;
      steps.push_back(
          {.action = runtime::Action::kEvaluate, .origin = origin, .formula = std::move(formula)});
    }
    return results;
  }

  const LinkInput& input_;
  const Plan& plan_;
  InputVariables input_variables_;
  RegisterFile registers_;
  RuntimePlan assembly_;
  GpuAssembler gpu_;
};

}  // namespace

Result<RuntimePlan> Assemble(const LinkInput& input) { return Assembler(input).Run(); }

}  // namespace granary
