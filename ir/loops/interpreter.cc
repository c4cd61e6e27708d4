#include "ir/loops/interpreter.h"

#include <algorithm>

#include "ir/loops/interpreter_state.h"
#include "ir/loops/lockstep.h"

namespace granary {
namespace {

int64_t LargestBlockSize(const Block& code) {
  int64_t threads = 1;
  for (const Statement& statement : code) {
    if (const For* launch = AsLaunch(statement)) threads = std::max(threads, BlockSize(*launch));
    if (const auto* versions = std::get_if<If>(&statement)) {
      threads = std::max(
          {threads, LargestBlockSize(versions->then), LargestBlockSize(versions->otherwise)});
    }
  }
  return threads;
}

Status RunTopLevel(const Block& code, InterpreterState& interpreter) {
  for (const Statement& statement : code) {
    if (const For* launch = AsLaunch(statement)) {
      RunLaunch(*launch, interpreter);
    } else if (HoldsLaunch(statement)) {
      const auto& [condition, then, otherwise] = std::get<If>(statement);
      const bool holds = interpreter.Prepare(condition)().integer != 0;
      GRANARY_TRY(RunTopLevel(holds ? then : otherwise, interpreter));
    } else {
      interpreter.Prepare(statement)();
    }
    GRANARY_TRY(interpreter.status);
  }
  return {};
}

}  // namespace

Result<std::vector<std::string>> Interpret(const LoopKernel& kernel,
                                           std::span<const std::string_view> arguments,
                                           std::span<const int64_t> variables, Traffic* traffic) {
  GRANARY_CHECK(arguments.size() == kernel.parameters.size());
  if (variables.size() != kernel.variables.size()) return Fail("the kernel is not static");
  InterpreterState interpreter(LargestBlockSize(kernel.body));
  if (traffic != nullptr) interpreter.counter.emplace(*traffic);
  for (size_t i = 0; i < variables.size(); ++i) {
    std::ranges::fill(interpreter.VariableNamed(kernel.variables[i]), Scalar{variables[i]});
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Buffer& buffer = kernel.parameters[i];
    const int64_t size = interpreter.Prepare(buffer.size)().integer;
    GRANARY_CHECK(std::ssize(arguments[i]) == size * ByteSize(buffer.dtype));
    interpreter.BufferNamed(buffer.name).Of({}).Borrow(buffer, arguments[i]);
  }
  for (const Buffer& buffer : kernel.results) GRANARY_TRY(interpreter.Reset(buffer));

  GRANARY_TRY(RunTopLevel(kernel.body, interpreter));

  std::vector<std::string> results;
  for (const Buffer& buffer : kernel.results) {
    results.push_back(GRANARY_TRY(interpreter.BufferNamed(buffer.name).Of({}).TakeBytes()));
  }
  return results;
}

}  // namespace granary
