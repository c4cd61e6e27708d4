#pragma once

#include <cstdint>

#include "compiler/target.h"
#include "ir/dtype.h"

namespace granary {

struct TileSize {
  int64_t rows;
  int64_t columns;
};

struct ProductTypes {
  DType sums;
  DType factors = sums;
};

// The tile with which a matrix product of `whole` size takes the fewest cycles, leftovers included.
// Where only `group_width` columns share their left factor, the tile's columns divide that.
TileSize ChooseRegisterTile(TileSize whole, int64_t group_width, ProductTypes types,
                            const Target& target);

}  // namespace granary
