// A stage around one matrix product, seen as a batch of plain matrices. The rows of a convolution
// are its pixels, its depth is its window and input channels, and its groups are part of the batch.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "compiler/schedule/common/stages.h"
#include "compiler/schedule/gpu/launch.h"

namespace granary {

// One matrix of a factor. Its lines are the product's rows, or for the right factor its columns.
struct Factor {
  Expr lines;
  Expr depth;
  std::function<Spelled(const Expr& line, const Expr& depth, const Ranges& ranges)> element;
};

// Refers to its stages.
class ProductView {
 public:
  // Nothing unless the stage reads one reduction in registers, which is a matrix product whose
  // columns are the stage's last axis.
  static std::optional<ProductView> Of(const Stages& stages, size_t stage);
  // The view of an earlier stage that has the rows and the batch of this product's left factor.
  std::optional<ProductView> OfLeftFactor(size_t earlier) const;

  size_t product() const { return product_; }
  Expr batches() const;
  Expr rows() const;
  const Expr& columns() const { return columns_; }  // Of one group.
  Expr depth() const;

  Factor Left(const Expr& batch) const;
  Factor Right(const Expr& batch) const;

  // The stage's element, if `sum` is the product's.
  Spelled Around(const Expr& batch, const Expr& row, const Expr& column, const Expr& sum,
                 const Ranges& ranges) const;
  // The code that stores it.
  Block StoreAround(const Expr& batch, const Expr& row, const Expr& column, const Expr& sum,
                    const Ranges& ranges) const;

 private:
  ProductView(const Stages& stages, size_t stage) : stages_(&stages), stage_(stage) {}

  // From `axes_` and `stage_at_`. False if there is no such product.
  bool FindProduct();
  bool RightFactorMentions(size_t axis) const;
  // `at` is in terms of `axes_`.
  std::vector<Expr> Resolve(std::vector<Expr> at, const Expr& batch, const Expr& row,
                            const Expr& column) const;
  Spelled SpellFactor(size_t side, std::vector<Expr> at, const Expr& depth,
                      const Ranges& ranges) const;

  const Stages* stages_;
  size_t stage_;
  size_t product_ = 0;
  std::vector<Axis> axes_;
  std::vector<Expr> stage_at_;
  std::vector<Expr> product_at_;
  std::vector<size_t> batch_axes_;
  std::vector<size_t> row_axes_;
  Expr groups_ = 1;
  Expr columns_;
};

}  // namespace granary
