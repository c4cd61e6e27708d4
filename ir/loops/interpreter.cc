#include "ir/loops/interpreter.h"

#include <algorithm>

#include "ir/loops/interpreter_state.h"
#include "ir/loops/lockstep.h"

namespace granary {

Result<std::vector<std::string>> Interpret(const LoopKernel& kernel,
                                           std::span<const std::string_view> arguments,
                                           std::span<const int64_t> variables) {
  GRANARY_CHECK(arguments.size() == kernel.parameters.size());
  if (variables.size() != kernel.variables.size()) return Fail("the kernel is not static");
  int64_t threads = 1;
  for (const Statement& statement : kernel.body) {
    if (const For* launch = AsLaunch(statement)) threads = std::max(threads, BlockSize(*launch));
  }

  InterpreterState interpreter(threads);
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

  for (const Statement& statement : kernel.body) {
    if (const For* launch = AsLaunch(statement)) {
      RunLaunch(*launch, interpreter);
    } else {
      interpreter.Prepare(statement)();
    }
    GRANARY_TRY(interpreter.status);
  }

  std::vector<std::string> results;
  for (const Buffer& buffer : kernel.results) {
    results.push_back(GRANARY_TRY(interpreter.BufferNamed(buffer.name).Of({}).TakeBytes()));
  }
  return results;
}

}  // namespace granary
