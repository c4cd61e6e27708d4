// Eliminates common subexpressions.
#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Replaces each node by an earlier one that is equal to it. Constants are compared by value.
// Parameters, weights and effects are never merged.
Function MergeCommonSubexpressions(Function function);

}  // namespace granary
