// Propagates layouts through a graph, so that most transposes cancel.
#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Moves each transpose toward the results, past every node that works in any layout, until it meets
// another. A convolutional network therefore stays channels-last from its first convolution on.
Function SinkTransposes(Function function);

}  // namespace granary
