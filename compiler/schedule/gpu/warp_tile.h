// CUTLASS's warp tile: the accumulators that one warp keeps in registers, and the code that adds
// the product of two shared-memory tiles to them, with tensor cores or with scalar multiply-adds.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "compiler/schedule/common/summation.h"
#include "compiler/schedule/gpu/shared_tile.h"

namespace granary {

// How the rows, or the columns, of a warp tile are distributed over the warp's lanes. It is
// block-cyclic: runs of `run` positions go round-robin to `lane_count` groups of lanes.
struct LaneLayout {
  Expr first;  // Where the warp tile starts in the block's tile.
  int64_t length;
  Expr lane_index;     // The group that this lane is in.
  int64_t lane_count;  // The lanes in one group hold the same positions.
  int64_t run;

  int64_t CountPerLane() const { return length / lane_count; }
  // Returns the position in the block's tile of this lane's row or column number `own`.
  Expr Position(const Expr& own) const {
    return first + (FloorDiv(own, run) * lane_count + lane_index) * run + FloorMod(own, run);
  }
};

// Does what ChooseSumBlocks does, for a main loop of at most `steps` iterations that each multiply
// two shared-memory tiles of this type and depth.
std::optional<SumBlocks> ChooseMainLoopSumBlocks(DType dtype, int64_t tile_depth,
                                                 bool uses_tensor_cores, int64_t steps);

class WarpTile {
 public:
  struct Extent {
    Expr first;
    int64_t length;
  };

  // Fails if the tile does not divide evenly among the lanes, or if the shared-memory tiles' type
  // or depth does not suit the multiply instruction.
  static Result<WarpTile> Create(std::string name, const SharedTile& left, const SharedTile& right,
                                 const Extent& rows, const Extent& columns, const Expr& lane,
                                 bool uses_tensor_cores);

  const LaneLayout& rows() const { return rows_; }
  // Each row is held by `columns().lane_count` adjacent lanes.
  const LaneLayout& columns() const { return columns_; }
  // Returns a load of the accumulator at one of this lane's rows and columns.
  Expr Sum(const Expr& own_row, const Expr& own_column) const;

  Block AllocateZeros() const;
  // Returns code that adds the product of the two shared-memory tiles in `slot` to the
  // accumulators.
  Block AddProduct(const Expr& slot, const Ranges& ranges) const;

  // Returns `loop`, which adds to the accumulators, with blocked summation. `rescale` runs at the
  // end of each block, before the sums are added to the totals, and may change the totals.
  Block InBlocks(For loop, const SumBlocks& blocks, const Block& rescale = {}) const;

  struct Element {
    Expr own_row;
    Expr row;
    Expr column;
    Expr sum;
    const Ranges& ranges;
  };
  // Returns code that runs what `build` returns for each of this lane's accumulators. The block's
  // tile starts at `first_row` and `first_column`, and positions at or past the limits are skipped.
  // Adjacent columns form a vector.
  Block ForEachSum(const Expr& first_row, const Expr& row_limit, const Expr& first_column,
                   const Expr& column_limit, const Ranges& ranges,
                   const std::function<Block(const Element&)>& build) const;

 private:
  WarpTile() = default;

  DType SumType() const {
    return !uses_tensor_cores_ ? left_.dtype : IsByte(left_.dtype) ? DType::kI32 : DType::kF32;
  }
  int64_t SumCount() const { return rows_.CountPerLane() * columns_.CountPerLane(); }
  Block MultiplyScalars(const Expr& slot, const Expr& first_depth, const Ranges& ranges) const;
  Block MultiplyFragments(const Expr& slot, const Expr& first_depth, const Ranges& ranges) const;

  std::string name_;
  SharedTile left_;
  SharedTile right_;
  LaneLayout rows_;
  LaneLayout columns_;
  Expr lane_;
  bool uses_tensor_cores_ = false;
};

}  // namespace granary
