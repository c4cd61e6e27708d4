// Turns batched matrix products into plain ones where it can.
#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Turns a batch of matrices times one matrix into a product of two matrices. The elementwise work
// after it is flattened to match, so that the two fuse without a reshape between them.
Function FlattenRows(Function function);

}  // namespace granary
