// A GPU's schedule says how a program's tensor expressions become kernel launches. Like a CPU's, it
// is plain data. Each kRoot stage is one launch, or a few if blocks share its sums, and its
// *binding* says which threads compute which elements.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <variant>
#include <vector>

#include "compiler/schedule/common/schedule.h"
#include "ir/expr/expr.h"

namespace granary {

// The shared memory that one block may use. Every supported GPU has more.
inline constexpr int64_t kMaxSharedBytes = int64_t{96} << 10;

// One thread computes each tile of the stage's Tiling, and adjacent threads get adjacent tiles.
// This suits elementwise work and short reductions.
struct ThreadPerTile {
  int64_t threads = 256;  // The threads in a block.

  bool operator==(const ThreadPerTile&) const = default;
};

// Elementwise work that reads some tensors transposed. One block computes each tile. It reads those
// tensors along their own rows into shared memory, and then writes along the stage's rows.
struct TiledTranspose {
  bool operator==(const TiledTranspose&) const = default;
};

// A *team* of threads computes each point of the outer axes, or each element if there are
// no kThread stages. Its threads divide the terms of each reduction among them, and combine their
// results with warp shuffles. This suits long reductions, softmax and the norms.
struct CrossThreadReduction {
  // A power of two. A team of adjacent threads that is larger than a warp must be the whole block.
  int64_t team = 32;
  int64_t threads = 128;
  // Adjacent threads are in different teams, which suits terms that lie far apart, as a column's
  // do.
  bool is_strided = false;
  // If this is positive, each point has as many teams as it takes to launch this many blocks. Every
  // reduction is then a launch of its own, and later launches combine its partial results.
  int64_t least_blocks = 0;

  bool operator==(const CrossThreadReduction&) const = default;
};

// CUTLASS's threadblock tile: the part of a product's result that one block holds in registers.
struct BlockTile {
  int64_t rows;
  int64_t columns;
  int64_t row_warps;  // It is divided into a grid of this many warp tiles.
  int64_t column_warps;

  bool operator==(const BlockTile&) const = default;
};

// One block computes each tile of a matrix product, or of a convolution as an implicit GEMM. Tiles
// of both factors go through shared memory in a software pipeline, so that later ones are copied
// while earlier ones are multiplied.
struct TiledGemm {
  BlockTile tile;
  int64_t tile_depth;  // The extent of a shared-memory tile along K.
  // The depth of the pipeline: how many tiles of each factor shared memory holds.
  int64_t slots = 3;
  // Split-K. If this is above 1, that many blocks divide K among them, and a second launch adds
  // their partial sums.
  int64_t splits = 1;
  bool uses_tensor_cores = false;
  // If this is positive, K is split only as far as it takes to launch this many blocks.
  int64_t least_blocks = 0;

  bool operator==(const TiledGemm&) const = default;
};

// One block computes some query rows of one head of attention. It loops over tiles of keys and
// values with an online softmax, so the matrix of scores is never stored.
struct FlashAttention {
  int64_t warps;  // Each warp has 16 query rows.
  int64_t keys;   // The keys in one tile.
  bool uses_tensor_cores = false;
  // Flash-Decoding. If this is positive, the keys are divided among as many blocks as it takes to
  // launch this many, and a second launch merges their results.
  int64_t least_blocks = 0;

  bool operator==(const FlashAttention&) const = default;
};

using Binding =
    std::variant<ThreadPerTile, TiledTranspose, CrossThreadReduction, TiledGemm, FlashAttention>;

// A binding for the calls whose symbolic extents meet a condition.
struct Version {
  Expr condition;
  Binding binding;
};

struct GpuSchedule {
  // Here a kThread stage is a reduction that the result's teams keep in registers.
  Schedule placement;
  // There is one for each operation, but only those of kRoot stages are used.
  std::vector<Binding> bindings;
  // By stage. A call takes the first whose condition holds, and the stage's binding if none does.
  std::map<size_t, std::vector<Version>> versions;
  // If FlashAttention does not suit the program's attention, all of the above are for the program
  // that ExpandSoftmaxSums returns.
  bool expands_softmax = false;
};

}  // namespace granary
