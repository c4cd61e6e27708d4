// Simplifies reshapes, transposes, broadcasts and the other nodes that only move data.
#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Merges chains of views, removes nodes that change nothing, and moves broadcasts after elementwise
// work, where most turn out to be unnecessary.
Function SimplifyViews(Function function);

// Replaces each transpose that moves only axes of extent 1 by a reshape, which is free. That hides
// the layout from SinkTransposes, so this pass must run after it.
Function ReshapeUnitTransposes(Function function);

}  // namespace granary
