// Presents a stage that consumes one matrix product as a batch of plain GEMMs with an epilogue. A
// convolution becomes an implicit GEMM: its pixels are the rows, its window and input channels are
// the depth K, and its groups are part of the batch.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "compiler/schedule/common/stages.h"
#include "compiler/schedule/gpu/gpu_schedule.h"
#include "compiler/schedule/gpu/launch.h"

namespace granary {

// One matrix of a factor, as `lines` x `depth` elements. The lines are the product's rows for the
// left factor, and its columns for the right one.
struct GemmFactor {
  Expr lines;
  Expr depth;
  std::function<InlinedValue(const Expr& line, const Expr& depth, const Ranges& ranges)> element;
};

// The Stages must outlive the view, and the view must outlive the factors that it returns.
class GemmView {
 public:
  // Returns nothing unless the stage reads exactly one reduction in registers, and that is a matrix
  // product whose columns are the stage's last axis.
  static std::optional<GemmView> Of(const Stages& stages, size_t stage);

  // Returns the stage of the reduction itself.
  size_t product() const { return product_; }
  Expr batches() const;
  Expr rows() const;
  const Expr& columns() const { return columns_; }  // In one group.
  Expr depth() const;
  // Returns how many such tiles cover all the results.
  Expr TileCount(const BlockTile& tile) const;

  GemmFactor Left(const Expr& batch) const;
  GemmFactor Right(const Expr& batch) const;

  // Returns the stage's element, given that `sum` is the product's.
  InlinedValue Epilogue(const Expr& batch, const Expr& row, const Expr& column, const Expr& sum,
                        const Ranges& ranges) const;
  // Returns code that computes that element and stores it.
  Block StoreEpilogue(const Expr& batch, const Expr& row, const Expr& column, const Expr& sum,
                      const Ranges& ranges) const;

 private:
  GemmView(const Stages& stages, size_t stage) : stages_(&stages), stage_(stage) {}

  // Sets the members that describe the product, from `axes_`. Returns false if
  // there is no suitable product.
  bool FindProduct();
  bool RightFactorMentions(size_t axis) const;
  // Rewrites `at`, which is in the variables of `axes_`, in terms of a batch, a row and a column.
  std::vector<Expr> Resolve(std::vector<Expr> at, const Expr& batch, const Expr& row,
                            const Expr& column) const;
  InlinedValue InlineFactor(size_t side, std::vector<Expr> at, const Expr& depth,
                            const Ranges& ranges) const;

  const Stages* stages_;
  size_t stage_;
  size_t product_ = 0;
  std::vector<Axis> axes_;
  std::vector<Expr> product_at_;
  std::vector<size_t> batch_axes_;
  std::vector<size_t> row_axes_;
  Expr groups_ = 1;
  Expr columns_;
};

}  // namespace granary
