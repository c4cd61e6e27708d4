// Where a function checks that two variables are equal, one can take the place of the other in all
// of it, even before the check. The views that only turned one into the other then change nothing.
// Namesakes (namesakes.h) that a branch combines are merged this way, in that branch alone.
#pragma once

#include "ir/graph/graph.h"

namespace granary::frontend {

// Returns a function that computes the same values and fails on the same inputs, but which makes
// such checks first, as does each of its bodies. The parameters keep their types. An extent of a
// result may become one that is equal to it.
Function UnifyExtents(Function function);

}  // namespace granary::frontend
