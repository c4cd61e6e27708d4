// Loads the tiles of a product's factor with Hopper's Tensor Memory Accelerator (TMA), which one
// thread starts for the whole block.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "compiler/schedule/gpu/shared_tile.h"

namespace granary {

class TmaLoader {
 public:
  using FactorOfBatch = std::function<GemmFactor(const Expr& batch)>;

  // Returns nothing unless the factor is an array of matrices in memory whose rows are aligned.
  // `tile` must be swizzled, and shared_tile() gives it the orientation of those rows.
  static std::optional<TmaLoader> Of(const FactorOfBatch& factor, const Expr& batches,
                                     SharedTile tile);

  const SharedTile& shared_tile() const { return tile_; }
  int64_t CopiesPerTile() const { return tile_.InnerLength() / kPanelWidth; }

  // Returns the code with which one thread copies a tile into `slot`, with zeros outside the
  // matrix.
  Block Load(const Expr& slot, const Expr& arrivals, const Expr& batch, const Expr& first_line,
             const Expr& first_depth, const Ranges& ranges) const;

 private:
  TmaLoader(SharedTile tile, TensorMap map) : tile_(std::move(tile)), map_(std::move(map)) {}

  SharedTile tile_;
  TensorMap map_;
};

}  // namespace granary
