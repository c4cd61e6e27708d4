// Recognises GELU that an exporter has decomposed into simpler operators.
#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Replaces GELU by one node, in its exact form with erf or in its approximation with tanh.
Function RecognizeGelu(Function function);

}  // namespace granary
