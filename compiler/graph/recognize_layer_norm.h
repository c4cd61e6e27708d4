#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Finds (x - mean) / sqrt(variance + epsilon) over trailing axes.
Function RecognizeLayerNorm(Function function);

}  // namespace granary
