// How a program's tensor expressions become loops. It is plain data: no choice here changes what is
// computed, but for the order in which floats are added.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "compiler/schedule/common/variant.h"

namespace granary {

enum class Placement : uint8_t {
  kInline,  // Computed wherever it is read. Not for a reduction.
  // A reduction, computed in the tile of the stage that reads it. If that reads it in a branch, it
  // is computed only for the elements that take the branch.
  kRegisters,
  kThread,  // Into a thread's scratch, for each point of the schedule's outer axes.
  kRoot,    // Whole, before whatever reads it.
};

constexpr bool HasNest(Placement placement) {
  return placement == Placement::kThread || placement == Placement::kRoot;
}

// The loop nest of one stage. Its axes are flattened into rows, columns and, from the rest, a
// batch. The loops, from the outside in:
//
//   batch, blocks of rows, blocks of columns, tiles in a block of rows    (one flat loop)
//   tiles in a block of columns
//   the axes of a reduction
//   the rows of a tile                                                    (unrolled)
//   the columns of a tile                                                 (vectors)
//
// With several passes, they come before the tiles in a block of rows, and both leave the flat loop.
//
// Where a tile does not divide its axis, the last one is a smaller copy of the code. What a
// symbolic axis leaves over is covered with tiles of a few fixed sizes, and the last of those steps
// back over its neighbour instead of past the end.
struct Tiling {
  std::vector<size_t> row_axes;
  std::vector<size_t> column_axes;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t row_block = 1;  // In tiles, as is the next.
  int64_t column_block = 1;
  // Each pass adds a part of the terms, so that this part of a panel stays in cache for a whole
  // block of rows. Between passes, the sums wait in the thread's scratch. The nest must have one
  // reduction, of which they share out the first axis that is longer than 1.
  int64_t passes = 1;
  // Above 1, vectors run along the last reduction axis instead, and a tile has one column.
  int64_t reduction_lanes = 1;
  size_t unrolled_reduction_axes = 0;  // Counted from the last.
  bool loops_epilogue = false;     // What follows a reduction is a loop over rows, to save code.
  bool prefetches_panels = false;  // Each tile fetches its share of the weights that come next.
  bool is_parallel = false;        // The flat loop; for the result, the outer axes if it has any.
};

struct StageSchedule {
  Placement placement = Placement::kInline;
  Tiling tiling;  // Of a stage that has a nest.
};

struct Schedule {
  Variant variant;
  std::vector<StageSchedule> stages;  // One for each operation. A placeholder's is ignored.
  // Axes of the result whose loop holds the kThread stages, so that each thread finishes one row of
  // a softmax, or one head of attention, while it is in cache.
  std::vector<size_t> outer_axes;
};

}  // namespace granary
