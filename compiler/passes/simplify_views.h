#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Merges chains of views, drops nodes that change nothing, and moves broadcasts behind elementwise
// work, where most turn out to be needless.
Function SimplifyViews(Function function);

// Makes a reshape, which costs nothing, of each transpose that moves only axes of extent 1. This
// hides the layout from SinkTransposes, so it comes later.
Function ReshapeUnitTransposes(Function function);

}  // namespace granary
