#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Finds GELU where an exporter spelled it out, with erf or in the tanh approximation.
Function RecognizeGelu(Function function);

}  // namespace granary
