#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Moves transposes toward the results, past whatever works in any layout, until they cancel. So a
// convolutional network stays channels-last from its first convolution on.
Function SinkTransposes(Function function);

}  // namespace granary
