#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Replaces a costly function from bytes to bytes, such as a quantised sigmoid or SiLU, by a table
// of its 256 values. The table comes from the same nodes, applied to every byte, so no result
// changes. It is computed once, at load, from the scales and the zero points.
Function TabulateBytes(Function function);

}  // namespace granary
