#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Gives a contraction the 16-bit floats that its factors were widened from, so that they stay half
// as large in memory and can go to tensor cores. It changes no value.
Function NarrowContractions(Function function);

}  // namespace granary
