#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Finds the RMS norm x / sqrt(mean(x^2) + epsilon) over trailing axes, and the layer norm, which is
// that of x - mean(x). It looks through implicit roundings, since the squares overflow 16 bits.
Function RecognizeNorms(Function function);

}  // namespace granary
