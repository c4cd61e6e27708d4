// Loop partitioning, as in Halide, for one register tile. Padding and broadcasts of symbolic
// extents clamp their indices and branch on them, though nearly every tile lies where no clamp has
// any effect. A clamp costs little in itself, but one that varies with the lane turns a vector load
// into a load for each lane, and one in a window keeps its taps from sharing an address.
#pragma once

#include "ir/expr/ranges.h"
#include "ir/loops/loops.h"

namespace granary {

// Returns code that tests whether all of the tile's loops stay clear of the clamps, and if so runs
// a copy of it without them. Returns `tile` itself if it has no clamp that one test can rule out.
// `ranges` must cover the variables of the loops around it.
Block SplitInterior(Block tile, const Ranges& ranges);

}  // namespace granary
