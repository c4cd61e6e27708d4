// How a program's tensor expressions become launches. Like a CPU's schedule it is plain data: each
// stage at the root is one launch, or two, and its binding says which threads compute what.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "compiler/schedule/common/schedule.h"

namespace granary {

// What every GPU that runs the code gives a block, with room to spare.
inline constexpr int64_t kMaxBlockBytes = int64_t{96} << 10;

// A thread for each tile of the stage's Tiling. Neighbouring threads get neighbouring tiles.
struct ByThreads {
  int64_t threads = 256;  // In a block.
};

// A team of threads for each point of the outer axes, or else for each element. It shares out the
// terms of each reduction, and joins them with shuffles.
struct ByTeams {
  int64_t team = 32;  // A power of two. Above a warp, it must be the whole block.
  int64_t threads = 128;
};

// The part of a matrix product that one block holds in registers.
struct BlockTile {
  int64_t rows;
  int64_t columns;
  int64_t row_warps;  // The block's warps form a grid.
  int64_t column_warps;
};

// A block for each tile of a matrix product, which a dense convolution also is. Slabs of both
// factors pass through the block's memory, and are copied while earlier ones are multiplied.
struct ByProductTiles {
  BlockTile tile;
  int64_t slab_depth;
  int64_t slots = 3;   // How many slabs the block holds.
  int64_t splits = 1;  // Above 1, blocks share out the depth, and a second launch adds their sums.
  bool uses_tensor_cores = false;
};

// A block for some rows of one head of attention. Keys and values pass by a tile at a time, and
// the softmax is rescaled as they do, so the scores never exist whole.
struct ByAttentionTiles {
  int64_t warps;  // Each has 16 rows.
  int64_t keys;
  bool uses_tensor_cores = false;
};

using Binding = std::variant<ByThreads, ByTeams, ByProductTiles, ByAttentionTiles>;

struct GpuSchedule {
  // A kThread stage is a reduction that the result's teams keep in registers. Nothing is packed.
  Schedule placement;
  std::vector<Binding> bindings;  // One for each operation; those of kRoot stages count.
};

}  // namespace granary
