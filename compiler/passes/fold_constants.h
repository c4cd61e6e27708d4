// Folds constants at compile time.
#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Evaluates each small node of static shape whose inputs are all constants. Larger nodes are left
// for LiftWeights. A node that faults is kept, so that it faults when the model runs.
Function FoldConstants(Function function);

}  // namespace granary
