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
};

// The most rows of a tile with so many columns that the registers hold.
int64_t MostRows(int64_t columns, ProductTypes types, const Target& target);

// The widths worth trying. Where only `group_width` of the `whole` columns share their left factor,
// each divides that.
std::vector<int64_t> TileWidths(int64_t whole, int64_t group_width, ProductTypes types,
                                const Target& target);

// The tile with which a matrix product of `whole` size takes the fewest cycles, leftovers included.
TileSize ChooseRegisterTile(TileSize whole, int64_t group_width, ProductTypes types,
                            const Target& target);

}  // namespace granary
