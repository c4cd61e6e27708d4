// Interprets a loop over a GPU's blocks. A block's threads run one after another from each
// intrinsic to the next, and meet there.
#pragma once

#include "ir/loops/interpreter_state.h"

namespace granary {

void RunLaunch(const For& launch, InterpreterState& machine);

}  // namespace granary
