#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Turns a batch of matrices times one matrix into a product of two matrices, and flattens the
// elementwise work after it to match, so that the two fuse without a reshape between them.
Function FlattenRows(Function function);

}  // namespace granary
