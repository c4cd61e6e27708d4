// Running sums on a GPU. They keep a CPU's accuracy, but a long one is added in another order.
#pragma once

#include "compiler/lower/hybrid.h"
#include "ir/loops/loops.h"

namespace granary {

// Returns the launches that fill `y` with the inclusive running sums of `x`.
Block PrefixSumLaunches(const Buffer& y, const Buffer& x, const CollapsedShape& shape);

}  // namespace granary
