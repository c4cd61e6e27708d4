// A schedule says how a program's tensor expressions become loops. As in Halide and TVM, each
// operation of the program is a *stage*, and the schedule says where it is computed and how its
// loops are tiled. It is plain data, and changes nothing about the result except the order in which
// floats are added.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "compiler/schedule/common/variant.h"

namespace granary {

// Where a stage is computed. These correspond to TVM's compute_inline, compute_at the consumer's
// innermost tile, compute_at its outer loop, and compute_root.
enum class Placement : uint8_t {
  kInline,  // The stage is recomputed wherever it is read. It cannot be a reduction.
  // A reduction is accumulated in the register tile of the stage that reads it. If that reads it in
  // a branch, it is computed only for the elements that take the branch.
  kRegisters,
  kThread,  // It is stored in a thread's scratch, at each point of the schedule's outer axes.
  kRoot,    // All of it is stored before any stage reads it.
};

// Returns whether a stage with this placement has a loop nest and a buffer of its own.
constexpr bool HasNest(Placement placement) {
  return placement == Placement::kThread || placement == Placement::kRoot;
}

// How the last reduction axis is split where it decodes a quantised factor, so that a loop computes
// no field's position and loads a scale once. A size that does not divide the axis is ignored.
struct TermGroups {
  int64_t unrolled_terms = 1;  // The codes in one byte.
  int64_t block_terms = 1;     // The codes that share a scale.
};

// What a matrix product does with each KC x NR slice of its right factor, before the tiles in a
// block of rows read it.
enum class Preparation : uint8_t {
  kNone,    // An inline factor is computed in registers, by each tile.
  kDecode,  // It computes the slice into scratch.
  // It notes the steps in which dot products of u8 with these i8 might not be bounded. The other
  // steps use kBoundedDot.
  kFindBounds,
};

// The loop nest of one stage. Its axes are flattened into rows, columns and, from the rest, a
// batch. A register tile has `rows` x `columns` elements, which are MR x NR in BLIS. The loops,
// from the outside in, run over:
//
//   batch, blocks of rows, blocks of columns, tiles in a block of rows    (one fused loop)
//   tiles in a block of columns
//   the axes of a reduction
//   the rows of a tile                                                    (unrolled)
//   the columns of a tile                                                 (vectors)
//
// If K is blocked or its slices are prepared, a loop over K's blocks goes around the tiles in a
// block of rows, and neither is part of the fused loop.
//
// Where a tile does not divide a static extent, the tail is a smaller copy of the micro-kernel. The
// tail of a symbolic extent is covered with tiles of a few fixed sizes, the last of which is
// shifted inwards to overlap its neighbour, as by Halide's TailStrategy::ShiftInwards.
struct Tiling {
  std::vector<size_t> row_axes;
  std::vector<size_t> column_axes;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t row_block = 1;     // The tiles in a block of rows, which is MC / MR.
  int64_t column_block = 1;  // The tiles in a block of columns, which is NC / NR.
  // How many blocks K is cut into, so that a KC x NR slice of the packed weights stays in cache for
  // MC rows. Between blocks, the partial sums are kept in the thread's scratch. The nest must have
  // exactly one reduction, and the cut is along its first axis that is longer than 1.
  int64_t k_blocks = 1;
  // If this is above 1, vectors of this many lanes run along the last reduction axis instead of the
  // columns. A tile then has one column.
  int64_t reduction_lanes = 1;
  size_t unrolled_reduction_axes = 0;  // How many of the innermost ones are unrolled.
  bool loops_epilogue = false;         // The epilogue loops over the tile's rows, which saves code.
  bool prefetches_panels = false;      // Each tile prefetches part of the next slice of weights.
  bool prefetches_terms = false;       // A reduction prefetches its terms some steps ahead.
  // Each step prefetches further along each of the panels that the tile spans.
  bool prefetches_streams = false;
  // Before its reduction, a tile prefetches what its epilogue will read and write.
  bool prefetches_epilogue = false;
  // A tile that reads no padding runs a second copy of the micro-kernel, which does not test for
  // it.
  bool splits_interior = false;
  // If this is positive and the rows are symbolic, the nest has a second version, for when there
  // are fewer than four rows. Its tiles have one row, are this many times as wide, and
  // prefetch their streams, which lie far apart.
  int64_t few_rows_widening = 0;
  // A product of narrow integers adds this many consecutive terms in one dot product, if that
  // divides its last reduction axis.
  int64_t dot_length = 1;
  TermGroups decoding;
  Preparation preparation = Preparation::kNone;  // Any other needs a `column_block` of 1.
  // The fused loop is parallel, or for the result the loop over the outer axes, if there is one.
  // With symbolic extents, it still runs on one thread whenever it has little work.
  bool is_parallel = false;
};

struct StageSchedule {
  Placement placement = Placement::kInline;
  Tiling tiling;  // Ignored unless the placement has a nest.
};

// The loops of a stage that holds a sum with softmax weights. Its rows are queries, and of its
// Tiling only `is_parallel` counts. blocked_attention.h describes them.
struct AttentionTiling {
  int64_t lanes = 1;    // The elements in one of the target's vectors.
  int64_t vectors = 1;  // A register tile has at most this many in each of its rows.
  int64_t rows = 1;
  int64_t row_block = 1;      // The most tiles in a block of rows.
  int64_t block_keys = 1;     // The keys in a block.
  int64_t few_rows = 0;       // Up to this many rows read the keys and values in place.
  int64_t streamed_keys = 1;  // The keys in a block of such a few rows.
  // Few rows share their keys among threads in parts of at least this many, unless it is 0.
  int64_t part_keys = 0;
};

struct Schedule {
  Variant variant;
  std::vector<StageSchedule> stages;  // One for each operation. A placeholder's is ignored.
  // The axes of the result that form the outer loop, inside which the kThread stages are computed.
  // This lets a thread finish one row of a softmax while it is in cache.
  std::vector<size_t> outer_axes;
  AttentionTiling attention;
};

}  // namespace granary
