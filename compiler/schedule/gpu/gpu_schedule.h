// A GPU's schedule says how a program's tensor expressions become kernel launches. Like a CPU's, it
// is plain data. Each kRoot stage is one launch, or two for split-K, and its *binding* says which
// threads compute which elements.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "compiler/schedule/common/schedule.h"

namespace granary {

// The shared memory that one block may use. Every supported GPU has more.
inline constexpr int64_t kMaxSharedBytes = int64_t{96} << 10;

// One thread computes each tile of the stage's Tiling, and adjacent threads get adjacent tiles.
// This suits elementwise work and short reductions.
struct ThreadPerTile {
  int64_t threads = 256;  // The threads in a block.
};

// A *team* of adjacent threads computes each point of the outer axes, or each element if there are
// no kThread stages. Its threads divide the terms of each reduction among them, and combine their
// results with warp shuffles. This suits long reductions, softmax and the norms.
struct CrossThreadReduction {
  int64_t team = 32;  // A power of two. A team that is larger than a warp must be the whole block.
  int64_t threads = 128;
};

// CUTLASS's threadblock tile: the part of a product's result that one block holds in registers.
struct BlockTile {
  int64_t rows;
  int64_t columns;
  int64_t row_warps;  // It is divided into a grid of this many warp tiles.
  int64_t column_warps;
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
};

// One block computes some query rows of one head of attention. It loops over tiles of keys and
// values with an online softmax, so the matrix of scores is never stored.
struct FlashAttention {
  int64_t warps;  // Each warp has 16 query rows.
  int64_t keys;   // The keys in one tile.
  bool uses_tensor_cores = false;
};

using Binding = std::variant<ThreadPerTile, CrossThreadReduction, TiledGemm, FlashAttention>;

struct GpuSchedule {
  // Here a kThread stage is a reduction that the result's teams keep in registers. No parameter is
  // packed.
  Schedule placement;
  // There is one for each operation, but only those of kRoot stages are used.
  std::vector<Binding> bindings;
  // If FlashAttention does not suit the program's attention, all of the above are for the program
  // that ExpandSoftmaxSums returns.
  bool expands_softmax = false;
};

}  // namespace granary
