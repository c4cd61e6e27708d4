// The ring buffers in shared memory through which a tiled GEMM's factors pass, and the code that
// fills them. A *step* is one pair of tiles along K.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "compiler/schedule/gpu/gpu_schedule.h"
#include "compiler/schedule/gpu/tma_loader.h"

namespace granary {

// The view, the binding and the launch must outlive the ring.
class TileRing {
 public:
  // Where the block's work lies in the product.
  struct Origin {
    Expr batch;
    Expr first_row;
    Expr first_column;
    Expr first_step;
  };

  // Allocates the buffers in `launch`, and appends the code that prepares them. A barrier must
  // follow before the first AwaitTma.
  TileRing(const GemmView& view, const TiledGemm& binding, DType dtype, Origin origin,
           LaunchBuilder& launch);

  const SharedTile& TileOf(size_t side) const;  // The left factor is side 0.
  Expr SlotOf(const Expr& step) const { return FloorMod(step, binding_.slots); }

  // Returns code that starts to load the tiles of `step`, if it is one of the block's `steps`.
  Block Load(const Expr& step, const Expr& steps, const Ranges& outside) const;
  // Returns a barrier that also waits for the threads' own copies, but for the `pending` last
  // loads.
  Block Synchronize(int64_t pending) const;
  // Returns a wait for what TMA copies for `step`.
  Block AwaitTma(const Expr& step) const;

 private:
  using Loader = std::variant<SharedTileLoader, TmaLoader>;

  bool DoThreadsCopy() const;

  const TiledGemm& binding_;
  Origin origin_;
  const LaunchBuilder& launch_;
  std::vector<Loader> loaders_;
  int64_t tma_copies_ = 0;  // For each step.
};

}  // namespace granary
