#include "compiler/link/check_plan.h"

#include <algorithm>

#include "compiler/link/model_name.h"
#include "ir/expr/text.h"
#include "runtime/model_table.h"

namespace granary {
namespace {

using Action = Plan::Action;
using Space = Plan::Space;
using runtime::kMaxBytes;

bool IsVariable(const Expr& value) { return value.kind() == ExprKind::kVariable; }

Status CheckSize(std::string_view what, const Expr& size) {
  const int64_t bytes = size.AsInteger().value_or(0);
  if (bytes >= 0 && bytes <= kMaxBytes) return {};
  return Fail("{} needs {} bytes, and the limit is {}", what, bytes, kMaxBytes);
}

Status CheckPort(const Plan::Port& port) {
  int64_t bytes = ByteSize(port.dtype);
  for (const Expr& symbolic : port.shape) {
    const int64_t extent = symbolic.AsInteger().value_or(1);
    if (extent < 0 || extent > kMaxBytes / bytes) {
      return Fail("'{}' has shape {}, which is not within 0 to {} bytes", port.name,
                  Print(port.shape), kMaxBytes);
    }
    bytes *= std::max<int64_t>(extent, 1);
  }
  return {};
}

bool IsValid(Plan::Location location, const Plan& plan, bool is_setup) {
  const int64_t position = location.position;
  // An empty buffer may lie at the very end.
  const auto is_offset = [&](int64_t bytes) {
    return position <= bytes && position % Plan::kAlignment == 0;
  };
  if (position < 0) return false;
  switch (location.space) {
    case Space::kInput:
      return !is_setup && position < std::ssize(plan.inputs);
    case Space::kOutput:
      return !is_setup && position < std::ssize(plan.outputs);
    case Space::kArena:
      return !is_setup && is_offset(plan.arena_bytes);
    case Space::kWeights:
      return is_offset(plan.weights_bytes);
    case Space::kDerived:
      return is_offset(plan.derived_bytes);
    case Space::kBlock:
      return !is_setup && position < plan.block_count;
    case Space::kDeviceArena:
      return !is_setup && is_offset(plan.device_arena_bytes);
    case Space::kDeviceBlock:
      return !is_setup && position < plan.device_block_count;
  }
  Bug("unknown memory space");
}

bool IsWellFormed(const Plan::Step& step, const Plan& plan) {
  const auto has = [&](size_t arguments, size_t values, size_t bodies) {
    return step.arguments.size() == arguments && step.values.size() == values &&
           step.bodies.size() == bodies;
  };
  switch (step.action) {
    case Action::kCall:
      return step.bodies.empty();
    case Action::kRequire:
      return has(0, step.values.size(), 0);
    case Action::kBind:
      return has(1, 1, 0) && IsVariable(step.values[0]);
    case Action::kReserve:
    case Action::kGrow:
      return has(1, 1, 0) && (step.arguments[0].space == Space::kBlock ||
                              step.arguments[0].space == Space::kDeviceBlock ||
                              step.arguments[0].space == Space::kOutput);
    case Action::kCopy:
      return has(2, 2, 0);
    case Action::kIf:
      return has(1, 0, 2);
    case Action::kScan:
      return has(1, 2, 1) && IsVariable(step.values[0]);
    case Action::kWhile:
      return has(2, 1, 1) && IsVariable(step.values[0]);
    case Action::kExtern: {
      if (step.kernel >= plan.externs.size()) return false;
      const Plan::Extern& call = plan.externs[step.kernel];
      size_t extents = 0;
      for (const Plan::Extern::Argument& argument : call.arguments) extents += argument.rank;
      return has(call.arguments.size(), extents, 0) &&
             call.input_count + call.attribute_names.size() <= call.arguments.size();
    }
  }
  Bug("unknown action");
}

// Whether the step's arguments lie where whoever takes it can reach them.
bool CanReach(const Plan::Step& step, const LinkInput& input) {
  const bool is_call = step.action == Action::kCall;
  const bool is_launch = is_call && input.kernels[step.kernel].IsForGpu();
  // These touch a scalar on the host at once, without waiting for a GPU's copy into it or from it.
  const bool is_control = step.action == Action::kBind || !step.bodies.empty();
  return (input.target.IsGpu() || !is_launch) &&
         std::ranges::all_of(step.arguments, [&](const Plan::Location& location) {
           if (location.space == Space::kWeights || location.space == Space::kDerived) return true;
           const bool is_on_device = location.space > Space::kBlock ||
                                     (location.space <= Space::kOutput && input.target.IsGpu());
           if (is_call || step.action == Action::kExtern) return is_on_device == is_launch;
           if (is_control) return is_on_device == input.target.IsGpu();
           return input.target.IsGpu() || !is_on_device;
         });
}

Status CheckSteps(const Plan::Steps& steps, const LinkInput& input, bool is_setup) {
  for (const Plan::Step& step : steps) {
    if (!IsWellFormed(step, input.plan)) return Fail("{}: the step is malformed", step.origin);
    if (step.action == Action::kCall && step.kernel >= input.kernels.size()) {
      return Fail("{}: there is no kernel {}", step.origin, step.kernel);
    }
    for (const Plan::Location& location : step.arguments) {
      if (IsValid(location, input.plan, is_setup)) continue;
      return Fail("{}: no argument can lie at position {}", step.origin, location.position);
    }
    if (!CanReach(step, input)) return Fail("{}: an argument is on the wrong device", step.origin);
    for (const Plan::Steps& body : step.bodies) GRANARY_TRY(CheckSteps(body, input, is_setup));
  }
  return {};
}

}  // namespace

Status CheckPlan(const LinkInput& input) {
  const Plan& plan = input.plan;
  GRANARY_TRY(CheckSize("the arena", plan.arena_bytes));
  GRANARY_TRY(CheckSize("the device's arena", plan.device_arena_bytes));
  GRANARY_TRY(CheckSize("the list of the device's blocks", plan.device_block_count));
  GRANARY_TRY(CheckSize("the weights file", plan.weights_bytes));
  GRANARY_TRY(CheckSize("derived data", plan.derived_bytes));
  GRANARY_TRY(CheckSize("the list of blocks", plan.block_count));
  for (const KernelObject& kernel : input.kernels) {
    GRANARY_TRY(CheckSize("scratch", kernel.scratch_bytes));
    GRANARY_TRY(CheckSize("thread scratch", kernel.thread_scratch_bytes));
  }
  for (const Plan::Extern& call : plan.externs)
    GRANARY_TRY(CheckExternSymbol(call.symbol, input.name));
  for (const Plan::Port& port : plan.inputs) GRANARY_TRY(CheckPort(port));
  for (const Plan::Port& port : plan.outputs) GRANARY_TRY(CheckPort(port));
  GRANARY_TRY(CheckSteps(plan.setup_steps, input, true));
  return CheckSteps(plan.steps, input, false);
}

}  // namespace granary
