// Computes 3x3 convolutions on a CPU by Winograd's algorithm, with a guard on its accuracy.
//
// The rounding error of a direct convolution scales with the inputs in an output's window.
// Winograd's scales with all those in its tile. An output is therefore trusted only if
//
//   - its tile and its filter are finite, and small enough for no transform to overflow,
//   - its tile's norm is within a small factor of its window's, so that both errors are alike, and
//   - it is well above the error, so that an exact zero does not become noise of either sign.
//
// Any other output is computed directly, at run time.
#pragma once

#include <cstdint>

#include "ir/graph/graph.h"

namespace granary {

class Rewriter;

// Rewrites each dense 3x3 convolution with a fixed filter, where a cost model says that it pays, as
// into_tiles, one matrix product for each point of a tile, and from_tiles. The filter is
// transformed too, and grows by up to four times.
Function UseWinograd(Function function);

// Rewrites one such convolution, with tiles of `step` by `step` outputs. `step` is 2 or 4.
NodeId ConvolveInTiles(Rewriter& graph, const Node& conv, int64_t step);

}  // namespace granary
