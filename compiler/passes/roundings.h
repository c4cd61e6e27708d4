// An operator on 16-bit floats computes in f32, and an implicit cast rounds its result. These
// passes decide which of those casts happen. After either one, no cast is implicit.
#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Wherever a rounded value is widened to f32 again, takes the value from before the rounding. Data
// movement in between is done in f32. A CPU has no 16-bit arithmetic, so rounding would only cost
// time and range there. A function's results and the inputs of its effects are still rounded.
Function SkipRoundings(Function function);

// Keeps them all, so that a GPU's values stay half as large and can go to its tensor cores.
Function KeepRoundings(Function function);

}  // namespace granary
