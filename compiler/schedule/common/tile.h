// The code of one tile: its reductions, accumulated in registers, then the rest and the stores.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "compiler/schedule/common/stages.h"
#include "ir/expr/ranges.h"

namespace granary {

struct Tile {
  size_t stage;
  int64_t rows;
  int64_t columns;
  // The stage's indices at a row and a column of the tile.
  std::function<std::vector<Expr>(const Expr& row, const Expr& column)> at;
  Expr turn;   // Which of the tiles in a block of rows this is.
  Expr turns;  // How many such a block has.
  Expr pass;
  // The load of a sum that waits for the next pass, at a row and a column of the tile.
  std::function<Expr(const Expr& row, const Expr& column)> waiting_sum;
  Ranges ranges;  // Of the variables around the tile.
};

// One step of a reduction, as a multiply-add where it can be.
Expr Combine(ExprKind combiner, const Expr& so_far, const Expr& term);

// Fails if a reduction is placed in registers where they cannot hold it.
Result<Block> BuildTile(const Stages& stages, const Tile& tile);

}  // namespace granary
