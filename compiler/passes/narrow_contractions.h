// Feeds 16-bit floats to a GPU's contractions without widening them first.
#pragma once

#include "ir/graph/graph.h"

namespace granary {

// If all the factors of a contraction are widened to f32 from one 16-bit float type, uses the
// 16-bit values instead. They take half the memory and can go to tensor cores. No value changes.
Function NarrowContractions(Function function);

}  // namespace granary
