#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Drops the nodes that no result needs, other than parameters. The rest keep their order.
Function RemoveDeadCode(Function function);

}  // namespace granary
