// The interpreter's semantics of the tile intrinsics. Each asynchronous one takes effect only when
// it is awaited, so that a missing wait gives a race or a wrong result.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "ir/loops/warp_intrinsics.h"

namespace granary {

// Holds the copies and the products that one thread block has under way.
class TileIntrinsics {
 public:
  explicit TileIntrinsics(InterpreterState& interpreter) : interpreter_(interpreter) {}

  // The action takes the first of the threads that run the intrinsic together.
  WarpAction Prepare(const Intrinsic& intrinsic);
  // Fails if anything is still under way.
  Status EndBlock();

 private:
  using Place = std::pair<BufferState*, int64_t>;

  struct Copy {
    Place into;
    std::vector<Scalar> elements;
  };

  struct Arrivals {
    size_t count;
    int64_t phase = 0;
    std::vector<Copy> copies;
  };

  WarpAction PrepareInit(const std::vector<Expr>& operands);
  WarpAction PrepareCopy(const TileCopy& copy);
  WarpAction PrepareAwaitTiles(const std::vector<Expr>& operands);
  WarpAction PrepareMultiply(const std::vector<Expr>& operands);
  WarpAction PrepareAwaitProducts(int64_t left);
  Result<Arrivals*> ArrivalsAt(Place place);

  InterpreterState& interpreter_;
  std::map<Place, Arrivals> arrivals_;
  std::map<int32_t, std::deque<std::function<Status()>>> products_;  // Of each warpgroup.
};

}  // namespace granary
