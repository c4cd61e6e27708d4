#include "ir/loops/interpreter_state.h"

#include <array>
#include <utility>

#include "ir/expr/arithmetic.h"

namespace granary {

std::vector<Scalar>& InterpreterState::VariableNamed(const std::string& name) {
  return variables_.try_emplace(name, threads_).first->second;
}

Status InterpreterState::Reset(const Buffer& buffer) {
  return BufferNamed(buffer.name)
      .Of(now)
      .Reset(buffer, Prepare(buffer.size)().integer, /*is_watched=*/threads_ > 1);
}

InterpreterState::Value InterpreterState::PrepareAccess(const Expr& place, int64_t count) {
  Value index = Prepare(place.operand(0));
  if (!counter) return index;
  return [this, &traffic = *counter, &buffer = BufferNamed(place.name()), site = counter->NewSite(),
          bytes = ByteSize(place.dtype()), count, index = std::move(index)] {
    const Scalar position = index();
    traffic.Note(site, buffer.memory, now.thread, position.integer * bytes, count * bytes);
    return position;
  };
}

InterpreterState::Value InterpreterState::Prepare(const Expr& expr) {
  if (expr.kind() == ExprKind::kLoad) {
    return [this, &buffer = BufferNamed(expr.name()), index = PrepareAccess(expr)] {
      return Unwrap(buffer.Of(now).Read(index().integer, now));
    };
  }
  std::vector<Value> operands;
  for (const Expr& operand : expr.operands()) operands.push_back(Prepare(operand));
  switch (expr.kind()) {
    case ExprKind::kConstant:
      return [value = expr.value()] { return value; };
    case ExprKind::kVariable:
      return [this, &slots = VariableNamed(expr.name())] { return slots[now.thread]; };
    case ExprKind::kBranch:
      return [operands = std::move(operands)] {
        return operands[operands[0]().integer != 0 ? 1 : 2]();
      };
    case ExprKind::kCast:
      return [from = expr.operand(0).dtype(), into = expr.dtype(), value = std::move(operands[0])] {
        return ConvertScalar(from, into, value());
      };
    case ExprKind::kBitCast:
      return [from = expr.operand(0).dtype(), into = expr.dtype(), value = std::move(operands[0])] {
        return BitCastScalar(from, into, value());
      };
    default:
      return [this, kind = expr.kind(), dtype = expr.operands().back().dtype(),
              values = std::vector<Scalar>(expr.operands().size()),
              operands = std::move(operands)] mutable {
        for (size_t i = 0; i < operands.size(); ++i) values[i] = operands[i]();
        return Unwrap(Apply(kind, dtype, values));
      };
  }
}

InterpreterState::Action InterpreterState::Prepare(const Block& block) {
  std::vector<Action> actions;
  for (const Statement& statement : block) actions.push_back(Prepare(statement));
  return [actions = std::move(actions)] {
    for (const Action& action : actions) action();
  };
}

InterpreterState::Action InterpreterState::Prepare(const Statement& statement) {
  return std::visit([&](const auto& each) { return Prepare(each); }, statement);
}

InterpreterState::Action InterpreterState::Prepare(const For& loop) {
  Action body = Prepare(loop.body);
  std::vector<Scalar>& counters = VariableNamed(loop.variable);
  if (counter && loop.kind != LoopKind::kVector) {
    body = [this, &iteration = counter->iteration, &counters, body] {
      iteration.push_back(counters[now.thread].integer);
      body();
      iteration.pop_back();
    };
  }
  return [this, &counters, extent = Prepare(loop.extent), body = std::move(body)] {
    const int64_t count = extent().integer;
    int64_t& index = counters[now.thread].integer;
    for (index = 0; index < count && status; ++index) body();
  };
}

InterpreterState::Action InterpreterState::Prepare(const If& branch) {
  return
      [condition = Prepare(branch.condition), then = Prepare(branch.then),
       otherwise = Prepare(branch.otherwise)] { (condition().integer != 0 ? then : otherwise)(); };
}

InterpreterState::Action InterpreterState::Prepare(const Let& let) {
  return [this, &slots = VariableNamed(let.name), value = Prepare(let.value)] {
    slots[now.thread] = value();
  };
}

InterpreterState::Action InterpreterState::Prepare(const Allocate& allocate) {
  const Buffer& buffer = allocate.buffer;
  BufferInstances& instances = BufferNamed(buffer.name);
  instances.memory = allocate.memory;
  if (allocate.memory != Memory::kRegisters) return [this, &buffer] { Unwrap(Reset(buffer)); };
  instances.states.resize(threads_);
  return [this, &instances, &buffer, size = Prepare(buffer.size)] {
    Unwrap(instances.Of(now).Reset(buffer, size().integer, /*is_watched=*/false));
  };
}

InterpreterState::Action InterpreterState::Prepare(const Store& store) {
  return [this, &buffer = BufferNamed(store.buffer),
          index = PrepareAccess(Expr::Load(store.buffer, store.value.dtype(), {store.index})),
          value = Prepare(store.value)] {
    const int64_t position = index().integer;
    Unwrap(buffer.Of(now).Write(position, value(), now));
  };
}

InterpreterState::Action InterpreterState::Prepare(const Prefetch& /*prefetch*/) {
  return [] {};
}

InterpreterState::Action InterpreterState::Prepare(const Intrinsic& /*intrinsic*/) {
  Bug("an intrinsic needs threads in lockstep");
}

}  // namespace granary
