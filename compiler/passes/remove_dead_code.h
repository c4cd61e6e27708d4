#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Drops the nodes that no result or effect needs, other than parameters, and each condition of a
// kRequire that an earlier one has checked. The rest keep their order.
Function RemoveDeadCode(Function function);

}  // namespace granary
