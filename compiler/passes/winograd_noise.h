// The guard of a Winograd convolution.
//
// The rounding error of a direct convolution scales with the inputs in an output's window.
// Winograd's scales with all those in its tile. An output is therefore trusted only if
//
//   - its tile and its filter are finite, and small enough for no transform to overflow,
//   - its tile's norm is within a small factor of its window's, so that both errors are alike, and
//   - it stands clear of the error, so that an exact zero does not become noise of either sign.
#pragma once

#include "compiler/passes/rewriter.h"
#include "ir/graph/graph.h"

namespace granary {

// The magnitude from which each output of `conv` is trusted, or NaN if none is. It is negative
// where the window is all zeros or holds NaN, as from_tiles takes it. `tiles` has the attributes of
// its into_tiles, and `filter` is [outputs, 3, 3, inputs].
NodeId AddWinogradNoise(Rewriter& graph, const Node& conv, const Attributes& tiles, NodeId filter);

}  // namespace granary
