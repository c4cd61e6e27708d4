#include <algorithm>
#include <cmath>
#include <set>
#include <string_view>
#include <utility>

#include "ir/expr/text.h"
#include "ir/plan/plan.h"

namespace granary {
namespace {

using Action = Plan::Action;
using Space = Plan::Space;
using runtime::kMaxBytes;

bool IsVariable(const Expr& value) { return value.kind() == ExprKind::kVariable; }

bool AllHaveType(const std::vector<Expr>& values, DType dtype) {
  return std::ranges::all_of(values, [&](const Expr& value) { return value.dtype() == dtype; });
}

Status VerifyPort(const Plan::Port& port) {
  if (!AllHaveType(port.shape, DType::kI64))
    return Fail("'{}' has shape {}, whose extents are not all i64", port.name, Print(port.shape));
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

Status VerifyInput(const Plan::Port& input) {
  for (const Expr& extent : input.shape) {
    if (extent.kind() == ExprKind::kConstant || IsVariable(extent)) continue;
    return Fail("input '{}' has the extent {}, which is neither a number nor a variable",
                input.name, Print(extent));
  }
  return VerifyPort(input);
}

Status VerifyState(const Plan::State& tensor, const std::set<Expr>& input_extents) {
  GRANARY_TRY(VerifyInput(tensor.current));
  GRANARY_TRY(VerifyPort(tensor.next));
  GRANARY_TRY(VerifyPort({tensor.current.name, tensor.current.dtype, tensor.initial}));
  const size_t rank = tensor.current.shape.size();
  const auto is_known = [&](const Expr& extent) {
    return extent.AsInteger() || input_extents.contains(extent);
  };
  if (tensor.next.dtype != tensor.current.dtype || tensor.next.shape.size() != rank ||
      tensor.initial.size() != rank || (tensor.is_cache && rank == 0) ||
      !std::ranges::all_of(tensor.initial, is_known)) {
    return Fail("the state '{}' is malformed", tensor.current.name);
  }
  return {};
}

Status VerifyExtern(const Plan::Extern& call) {
  for (const Plan::Extern::Argument& argument : call.arguments) {
    if (std::in_range<uint8_t>(argument.rank)) continue;
    return Fail("the extern {:?} has an argument of rank {}", call.symbol, argument.rank);
  }
  if (call.input_count > call.arguments.size() ||
      call.attribute_names.size() > call.arguments.size() - call.input_count) {
    return Fail("the extern {:?} has more inputs and attributes than arguments", call.symbol);
  }
  return {};
}

bool IsInside(Plan::Location location, const Plan& plan) {
  const int64_t position = location.position;
  // An empty buffer may lie at the very end.
  const auto is_offset_in = [&](int64_t bytes) {
    return position <= bytes && position % Plan::kAlignment == 0;
  };
  if (position < 0) return false;
  switch (location.space) {
    case Space::kInput:
      return position < std::ssize(plan.inputs);
    case Space::kOutput:
      return position < std::ssize(plan.outputs);
    case Space::kArena:
      return is_offset_in(plan.arena_bytes);
    case Space::kWeights:
      return is_offset_in(plan.weights_bytes);
    case Space::kDerived:
      return is_offset_in(plan.derived_bytes);
    case Space::kBlock:
      return position < plan.block_count;
    case Space::kDeviceArena:
      return is_offset_in(plan.device_arena_bytes);
    case Space::kDeviceBlock:
      return position < plan.device_block_count;
    case Space::kState:
    case Space::kNextState:
      return position < std::ssize(plan.state);
  }
  Bug("unknown memory space");
}

bool PacksInside(const Plan::Step& pack, const Plan& plan) {
  const std::optional<std::vector<int64_t>> numbers = StaticExtents(pack.values);
  if (!numbers || std::ranges::min(*numbers) < 1) return false;
  // Doubles cannot overflow, and are exact up to any size that a plan may have.
  const std::vector<double> sizes(numbers->begin(), numbers->end());
  const auto padded = [&](size_t extent, size_t unit) {
    return std::ceil(sizes[extent] / sizes[unit]) * sizes[unit];
  };
  const auto fits = [&](size_t argument, Space space, double elements, int64_t limit) {
    const Plan::Location& start = pack.arguments[argument];
    return start.space == space && start.position + (sizes[0] * sizes[1] * elements) <= limit;
  };
  return fits(0, Space::kWeights, sizes[2] * sizes[3], plan.weights_bytes) &&
         fits(1, Space::kDerived, padded(2, 5) * padded(3, 4), plan.derived_bytes);
}

bool IsWellFormed(const Plan::Step& step, const Plan& plan) {
  if (!AllHaveType(step.values, step.action == Action::kRequire ? DType::kBool : DType::kI64))
    return false;
  const auto has = [&](size_t arguments, size_t values, size_t bodies) {
    return step.arguments.size() == arguments && step.values.size() == values &&
           step.bodies.size() == bodies;
  };
  switch (step.action) {
    case Action::kCall:
      return step.bodies.empty();
    case Action::kRequire:
      return step.arguments.empty() && step.bodies.empty();
    case Action::kBind:
      return has(1, 1, 0) && IsVariable(step.values[0]);
    case Action::kAssign:
      return has(0, 2, 0) && IsVariable(step.values[0]);
    case Action::kReserve:
    case Action::kGrow:
      return has(1, 1, 0) && CanReserve(step.arguments[0].space);
    case Action::kExtend:
      return has(1, 1, 0) && step.arguments[0].space == Space::kNextState;
    case Action::kJournal:
      return has(2, 3, 0) && step.arguments[0].space == Space::kNextState;
    case Action::kPack:
      return has(2, 6, 0) && PacksInside(step, plan);
    case Action::kView:
      return has(2, 1, 0) && IsBlock(step.arguments[0].space);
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
      return has(call.arguments.size(), extents, 0);
    }
    case Action::kDraw:
      return has(2, 0, 0);
    case Action::kEvaluate:
    case Action::kReserveScratch:
    case Action::kLaunch:
      return false;  // Only the link stage makes these.
  }
  Bug("unknown action");
}

Status VerifySteps(const Plan::Steps& steps, const Plan& plan, bool is_setup) {
  for (const Plan::Step& step : steps) {
    if (!IsWellFormed(step, plan)) return Fail("{}: the step is malformed", step.origin);
    for (const Plan::Location& location : step.arguments) {
      const bool suits_setup = IsConstant(location.space) || location.space == Space::kBlock;
      if (IsInside(location, plan) && (!is_setup || suits_setup)) continue;
      return Fail("{}: no argument can lie at position {}", step.origin, location.position);
    }
    for (const Plan::Steps& body : step.bodies) GRANARY_TRY(VerifySteps(body, plan, is_setup));
  }
  return {};
}

}  // namespace

Status CheckMemorySize(std::string_view what, int64_t bytes) {
  if (bytes >= 0 && bytes <= kMaxBytes) return {};
  return Fail("{} needs {} bytes, and the limit is {}", what, bytes, kMaxBytes);
}

Status Verify(const Plan& plan) {
  GRANARY_TRY(CheckMemorySize("the arena", plan.arena_bytes));
  GRANARY_TRY(CheckMemorySize("the device's arena", plan.device_arena_bytes));
  GRANARY_TRY(CheckMemorySize("the list of the device's blocks", plan.device_block_count));
  GRANARY_TRY(CheckMemorySize("the weights file", plan.weights_bytes));
  GRANARY_TRY(CheckMemorySize("derived data", plan.derived_bytes));
  GRANARY_TRY(CheckMemorySize("the list of blocks", plan.block_count));
  for (const Plan::Extern& call : plan.externs) GRANARY_TRY(VerifyExtern(call));
  std::set<Expr> input_extents;
  for (const Plan::Port& port : plan.inputs) {
    GRANARY_TRY(VerifyInput(port));
    input_extents.insert_range(port.shape);
  }
  for (const Plan::State& tensor : plan.state) GRANARY_TRY(VerifyState(tensor, input_extents));
  for (const Plan::Port& port : plan.outputs) GRANARY_TRY(VerifyPort(port));
  GRANARY_TRY(VerifySteps(plan.setup_steps, plan, /*is_setup=*/true));
  return VerifySteps(plan.steps, plan, /*is_setup=*/false);
}

}  // namespace granary
