#pragma once

#include "compiler/passes/rewriter.h"
#include "ir/graph/graph.h"

namespace granary {

// Computes a dense 3x3 convolution by a fixed filter with fewer multiplications, where that is
// faster on a CPU: as into_tiles, one matrix product for each point of a tile, and from_tiles. The
// filter is transformed too, and grows by up to four times.
//
// The transforms mix all of a tile's inputs into each of its outputs. So an output that its
// neighbours' inputs could have spoilt is computed directly instead: see winograd_noise.h.
Function UseWinograd(Function function);

// What it does to one convolution, for tiles of `step` by `step` outputs: 2 or 4.
NodeId ConvolveInTiles(Rewriter& graph, const Node& conv, int64_t step);

}  // namespace granary
