#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Evaluates small static nodes whose inputs are all constants. What is too large is lifted out of
// the model later, and what faults is left to fault when the model runs.
Function FoldConstants(Function function);

}  // namespace granary
