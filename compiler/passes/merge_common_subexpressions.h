#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Computes equal nodes once. Constants merge by value; weights and effects never do.
Function MergeCommonSubexpressions(Function function);

}  // namespace granary
