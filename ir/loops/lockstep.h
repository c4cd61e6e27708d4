// The part of the interpreter that runs GPU kernels. Thread blocks run one after another. Within
// one, the threads take turns at each statement that contains no intrinsic, and they all meet at
// every intrinsic.
#pragma once

#include "ir/loops/interpreter_state.h"

namespace granary {

// Runs a loop of kind kBlocks. An error is left in `interpreter.status`.
void RunLaunch(const For& launch, InterpreterState& interpreter);

}  // namespace granary
