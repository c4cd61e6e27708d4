// Software prefetching for a register tile, wherever its accesses are too far apart for a
// processor's own prefetchers.
#pragma once

#include <vector>

#include "compiler/schedule/common/stages.h"
#include "ir/expr/ranges.h"

namespace granary {

// The first lane of one iteration of a micro-kernel.
struct TermPosition {
  size_t stage;             // The reduction.
  std::vector<Expr> at;     // Its indices, and then those on the reduction axes.
  std::vector<Axis> loops;  // The loops whose variables those mention.
  Ranges ranges;            // Those of the loops around the tile.
};

// All the tiles in a block of rows read the same slice of packed weights, one after another.
// Returns the prefetches for one iteration of tile `index` of `tiles`. Each tile fetches its share
// of the next slice, a little at a time, so that the slice arrives at an even rate.
Block PrefetchNextSlice(const Stages& stages, const TermPosition& term, int64_t terms_per_step,
                        const Expr& index, const Expr& tiles);

// Returns the prefetches for one iteration of a tile that streams whole panels from memory. `loads`
// are the iteration's, from flat buffers, in terms of `lane`, which runs up to `lanes`.
Block PrefetchStreams(const Stages& stages, const std::vector<Expr>& loads, const Expr& lane,
                      int64_t lanes, const Ranges& ranges);

// Returns code that prefetches tile `index`'s share of the `length` elements from the load `first`
// on, where `tiles` share them.
For PrefetchShare(const Expr& first, const Expr& length, const Expr& index, const Expr& tiles,
                  Ranges ranges);

// Returns a prefetch of each cache line that an access covers, as `lane` runs up to `lanes`. There
// is none unless the access, which is a load from a flat buffer, is contiguous.
Block PrefetchLines(const Expr& access, const Expr& lane, int64_t lanes, const Ranges& ranges);

}  // namespace granary
