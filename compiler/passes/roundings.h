// An operator on 16-bit floats computes in f32, and an implicit cast rounds its result. These
// passes decide which of those casts happen. After either one, no cast is implicit.
#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Wherever a rounded value is widened to f32 again, uses the value from before the rounding, and
// does any data movement in between in f32. A CPU has no 16-bit arithmetic, so there the rounding
// would only cost time and range. A function's results and the inputs of its effects are still
// rounded.
Function SkipRoundings(Function function);

// Makes every implicit cast explicit, so that a GPU's values stay half as large and can go to its
// tensor cores.
Function KeepRoundings(Function function);

}  // namespace granary
