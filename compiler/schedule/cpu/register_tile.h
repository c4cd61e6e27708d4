// Chooses the size of a matrix product's register tile, MR x NR, from the target's vector registers
// and a small model of the micro-kernel's throughput.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/target/target.h"
#include "ir/dtype.h"

namespace granary {

struct TileSize {
  int64_t rows;
  int64_t columns;
};

struct ProductTypes {
  DType sums;
  DType factors = sums;
  int64_t products_per_term = 1;  // See MatrixProduct.
};

// Returns the most rows for which a tile with this many columns fits in the vector registers. The
// result is not positive if there is no room for even one.
int64_t MaxTileRows(int64_t columns, ProductTypes types, const Target& target);

// Returns the tile widths worth trying for a product with `whole` columns, in ascending order. In a
// grouped convolution, `group_width` is less than `whole`, and each width divides it.
std::vector<int64_t> TileWidths(int64_t whole, int64_t group_width, ProductTypes types,
                                const Target& target);

// Returns the tile with which a product of size `whole` takes the fewest cycles, tails included.
TileSize ChooseRegisterTile(TileSize whole, int64_t group_width, ProductTypes types,
                            const Target& target);

}  // namespace granary
