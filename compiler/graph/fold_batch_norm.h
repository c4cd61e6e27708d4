#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Moves a fixed scale for each output channel of a convolution or matmul into its weights, and
// merges the fixed shifts after it into one bias. Needs the channels last.
Function FoldBatchNorm(Function function);

}  // namespace granary
