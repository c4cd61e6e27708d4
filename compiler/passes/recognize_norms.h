// Recognises normalisations that an exporter has decomposed into simpler operators.
#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Replaces x / sqrt(mean(x^2) + epsilon) over trailing axes by an RMS norm, or by a layer norm if x
// is y - mean(y). It looks through implicit roundings, since the squares can overflow 16 bits.
Function RecognizeNorms(Function function);

}  // namespace granary
