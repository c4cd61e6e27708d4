// Builds the micro-kernel: the code for one register tile of a stage. It accumulates the tile's
// reductions in registers, runs the epilogue, which is whatever else the stage computes, and stores
// the results.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "compiler/schedule/common/stages.h"
#include "ir/expr/ranges.h"

namespace granary {

// One tile, and its position in the loops around it.
struct Tile {
  size_t stage;
  int64_t rows;
  int64_t columns;
  // Returns the stage's indices at a row and a column of the tile.
  std::function<std::vector<Expr>(const Expr& row, const Expr& column)> at;
  Expr index_in_block;  // Which of the tiles in a block of rows this is.
  Expr tiles_in_block;  // How many tiles a block of rows has.
  Expr k_block;         // Which block of the reduction this is, if K is blocked.
  // Returns a load of the scratch element that holds a sum between two K blocks.
  std::function<Expr(const Expr& row, const Expr& column)> partial_sum;
  Ranges ranges;  // The ranges of the enclosing loops' variables.
};

// Returns the code that prepares the slice which the tile, and the others in its block of rows,
// will read. The stage's one reduction must be a matrix product.
Block PrepareSlice(const Stages& stages, const Tile& tile, const Tiling& tiling);

// Fails if the schedule places a reduction in registers that cannot be there: one that is nested in
// another, is read at indices that depend on data, or is both in a branch and K-blocked.
Result<Block> BuildTile(const Stages& stages, const Tile& tile, const Tiling& tiling);

}  // namespace granary
