#include "ir/loops/interpreter.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "ir/expr/arithmetic.h"

namespace granary {
namespace {

constexpr int64_t kMaxBufferBytes = int64_t{1} << 30;

struct Storage {
  Buffer buffer;
  int64_t size = 0;
  std::optional<std::string_view> argument;
  std::string bytes;
  std::vector<bool> is_written;
};

// Turns a kernel into closures, so that names are looked up once and not for every element. Names
// are never shadowed, so one slot serves each.
class Interpreter {
 public:
  Result<std::vector<std::string>> Run(const LoopKernel& kernel,
                                       std::span<const std::string_view> arguments,
                                       std::span<const int64_t> variables) {
    GRANARY_CHECK(arguments.size() == kernel.parameters.size());
    if (variables.size() != kernel.variables.size()) return Fail("the kernel is not static");
    for (size_t i = 0; i < variables.size(); ++i) variables_[kernel.variables[i]] = {variables[i]};
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Buffer& buffer = kernel.parameters[i];
      const int64_t size = Prepare(buffer.size)().integer;
      GRANARY_CHECK(std::ssize(arguments[i]) == size * ByteSize(buffer.dtype));
      storage_[buffer.name] = {buffer, size, arguments[i]};
    }
    for (const Buffer& buffer : kernel.results) Reset(storage_[buffer.name], buffer);

    Prepare(kernel.body)();
    GRANARY_TRY(status_);

    std::vector<std::string> results;
    for (const Buffer& buffer : kernel.results) {
      Storage& storage = storage_[buffer.name];
      if (std::ranges::contains(storage.is_written, false)) {
        return Fail("part of {} is never written", buffer.name);
      }
      results.push_back(std::move(storage.bytes));
    }
    return results;
  }

 private:
  using Value = std::function<Scalar()>;
  using Action = std::function<void()>;

  Scalar Stop(const std::unexpected<Error>& failure) {
    if (status_) status_ = failure;
    return {};
  }

  void Reset(Storage& storage, const Buffer& buffer) {
    const int64_t size = Prepare(buffer.size)().integer;
    if (size > kMaxBufferBytes / ByteSize(buffer.dtype)) {
      Stop(Fail("{} is above the limit of {} bytes", buffer.name, kMaxBufferBytes));
      return;
    }
    storage.buffer = buffer;
    storage.size = size;
    storage.bytes.resize(size * ByteSize(buffer.dtype));
    storage.is_written.assign(size, false);
  }

  bool Reaches(const Storage& storage, int64_t index) {
    if (index >= 0 && index < storage.size) return true;
    Stop(Fail("{}[{}] does not exist", storage.buffer.name, index));
    return false;
  }

  Scalar Read(const Storage& storage, int64_t index) {
    if (!Reaches(storage, index)) return {};
    if (!storage.argument && !storage.is_written[index]) {
      return Stop(Fail("{}[{}] is read before it is written", storage.buffer.name, index));
    }
    return ReadScalar(storage.buffer.dtype, storage.argument.value_or(storage.bytes), index);
  }

  Value Prepare(const Expr& expr) {
    std::vector<Value> operands;
    for (const Expr& operand : expr.operands()) operands.push_back(Prepare(operand));
    switch (expr.kind()) {
      case ExprKind::kConstant:
        return [value = expr.value()] { return value; };
      case ExprKind::kVariable:
        return [&slot = variables_[expr.name()]] { return slot; };
      case ExprKind::kLoad:
        return [this, &storage = storage_[expr.name()], index = std::move(operands[0])] {
          return Read(storage, index().integer);
        };
      case ExprKind::kBranch:
        return [operands = std::move(operands)] {
          return operands[operands[0]().integer != 0 ? 1 : 2]();
        };
      case ExprKind::kCast:
        return [from = expr.operand(0).dtype(), into = expr.dtype(),
                value = std::move(operands[0])] { return ConvertScalar(from, into, value()); };
      default:
        return [this, kind = expr.kind(), dtype = expr.operands().back().dtype(),
                operands = std::move(operands)] {
          std::array<Scalar, 3> values;
          for (size_t i = 0; i < operands.size(); ++i) values[i] = operands[i]();
          const Result<Scalar> result = Apply(kind, dtype, values);
          return result ? *result : Stop(std::unexpected(result.error()));
        };
    }
  }

  Action Prepare(const Block& block) {
    std::vector<Action> actions;
    for (const Statement& statement : block) {
      actions.push_back(std::visit([&](const auto& each) { return Prepare(each); }, statement));
    }
    return [actions = std::move(actions)] {
      for (const Action& action : actions) action();
    };
  }

  Action Prepare(const For& loop) {
    return [this, &counter = variables_[loop.variable].integer, extent = Prepare(loop.extent),
            body = Prepare(loop.body)] {
      const int64_t count = extent().integer;
      for (counter = 0; counter < count && status_; ++counter) body();
    };
  }

  Action Prepare(const If& branch) {
    return [condition = Prepare(branch.condition), then = Prepare(branch.then),
            otherwise = Prepare(branch.otherwise)] {
      (condition().integer != 0 ? then : otherwise)();
    };
  }

  Action Prepare(const Let& let) {
    return [&slot = variables_[let.name], value = Prepare(let.value)] { slot = value(); };
  }

  Action Prepare(const Allocate& allocate) {
    return [this, &storage = storage_[allocate.buffer.name], &allocate] {
      Reset(storage, allocate.buffer);
    };
  }

  Action Prepare(const Store& store) {
    return [this, &storage = storage_[store.buffer], index = Prepare(store.index),
            value = Prepare(store.value)] {
      const int64_t position = index().integer;
      if (!Reaches(storage, position)) return;
      WriteScalar(storage.buffer.dtype, storage.bytes.data(), position, value());
      storage.is_written[position] = true;
    };
  }

  static Action Prepare(const Prefetch& /*prefetch*/) {
    return [] {};
  }

  std::map<std::string, Scalar> variables_;
  std::map<std::string, Storage> storage_;
  Status status_;
};

}  // namespace

Result<std::vector<std::string>> Interpret(const LoopKernel& kernel,
                                           std::span<const std::string_view> arguments,
                                           std::span<const int64_t> variables) {
  return Interpreter().Run(kernel, arguments, variables);
}

}  // namespace granary
