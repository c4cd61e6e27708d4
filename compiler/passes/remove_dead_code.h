// Eliminates dead code. Rewriter::Apply calls this, so it has no row of its own in the pipeline.
#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Removes each node that no result or effect needs, except parameters, and each condition of a
// kRequire that an earlier one has checked. The remaining nodes keep their order.
Function RemoveDeadCode(Function function);

}  // namespace granary
