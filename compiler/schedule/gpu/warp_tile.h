// The sums that one warp keeps in registers, and the code that adds a product of slabs to them.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "compiler/schedule/common/summation.h"
#include "compiler/schedule/gpu/slab.h"

namespace granary {

// How a warp's lanes share the rows, or the columns, of its tile: in turns, a run at a time.
struct Spread {
  Expr first;  // In the block's tile.
  int64_t length;
  Expr turn;      // This lane's.
  int64_t turns;  // Lanes with the same turn hold the same positions.
  int64_t run;

  int64_t CountPerLane() const { return length / turns; }
  // In the block's tile, of the lane's `own`th.
  Expr Position(const Expr& own) const {
    return first + (FloorDiv(own, run) * turns + turn) * run + FloorMod(own, run);
  }
};

// For a loop of at most `steps`, each of which adds a product of slabs of that type and depth.
std::optional<SumBlocks> ChooseSlabBlocks(DType dtype, int64_t slab_depth, bool uses_tensor_cores,
                                          int64_t steps);

class WarpTile {
 public:
  struct Extent {
    Expr first;
    int64_t length;
  };

  // Fails unless its lanes can share it evenly, and the slabs' depth suits its cores.
  static Result<WarpTile> Create(std::string name, const Slab& left, const Slab& right,
                                 const Extent& rows, const Extent& columns, const Expr& lane,
                                 bool uses_tensor_cores);

  const Spread& rows() const { return rows_; }
  // The lanes that share a row are `columns().turns` neighbours.
  const Spread& columns() const { return columns_; }
  // The register for a lane's own row and column.
  Expr Sum(const Expr& own_row, const Expr& own_column) const;

  Block AllocateZeros() const;
  Block AddProduct(const Expr& slot, const Ranges& ranges) const;

  // `loop` adds products to the sums. This is the same in blocks. A block ends with `rescale`,
  // which may change the totals.
  Block InBlocks(For loop, const SumBlocks& blocks, const Block& rescale = {}) const;

  struct Element {
    Expr own_row;
    Expr row;
    Expr column;
    Expr sum;
    const Ranges& ranges;
  };
  // Runs what `spell` gives for each sum whose row and column, in a block's tile that starts at
  // the first ones, are below the limits. Neighbours in a row share a vector.
  Block ForEachSum(const Expr& first_row, const Expr& row_limit, const Expr& first_column,
                   const Expr& column_limit, const Ranges& ranges,
                   const std::function<Block(const Element&)>& spell) const;

 private:
  WarpTile() = default;

  DType SumType() const { return uses_tensor_cores_ ? DType::kF32 : left_.dtype; }
  int64_t SumCount() const { return rows_.CountPerLane() * columns_.CountPerLane(); }
  Block MultiplyScalars(const Expr& slot, const Expr& first_depth, const Ranges& ranges) const;
  Block MultiplyFragments(const Expr& slot, const Expr& first_depth, const Ranges& ranges) const;

  std::string name_;
  Slab left_;
  Slab right_;
  Spread rows_;
  Spread columns_;
  Expr lane_;
  bool uses_tensor_cores_ = false;
};

}  // namespace granary
