#pragma once

#include "ir/graph/graph.h"

namespace granary {

// Turns matrix products that share their left factor, and have weights on the right, into one
// product and a slice of it for each: attention's Q, K and V, or the 1x1 convolutions of an
// Inception block. The threads then share one larger kernel more evenly, and wait once.
//
// The weights, and the biases, scales and bounds that follow, are concatenated along the columns,
// so no element's arithmetic changes. A product is left alone if it would lose other work from its
// epilogue, or if its slice would have to be copied.
Function MergeProducts(Function function);

}  // namespace granary
