#include "compiler/schedule/cpu/register_tile.h"

#include <algorithm>
#include <limits>

#include "ir/expr/arithmetic.h"

namespace granary {
namespace {

// With more, rows whose distance is a power of two evict each other from the first-level cache,
// and their addresses no longer fit in x86's registers.
constexpr int64_t kMaxRows = 8;
constexpr int64_t kMaxVectors = 8;

// The cost of one step of the reduction, in eighths of a cycle, on a core that starts two
// multiply-adds and two loads in a cycle and finishes a multiply-add in four. A little is added for
// the loop, and for each vector since it comes from the second-level cache.
int64_t StepCost(int64_t rows, int64_t vectors) {
  if (rows == 0 || vectors == 0) return 0;
  return (4 * std::max({rows * vectors, rows + vectors + 1, int64_t{8}})) + vectors + 4;
}

// Wide, since a guess for symbolic rows may meet the most columns that a tensor has.
__int128 Cost(TileSize whole, TileSize tile, int64_t lanes) {
  const auto column_cost = [&](int64_t columns) -> __int128 {
    const int64_t vectors = CeilQuotient(columns, lanes);
    return (whole.rows / tile.rows * StepCost(tile.rows, vectors)) +
           StepCost(whole.rows % tile.rows, vectors);
  };
  return (whole.columns / tile.columns * column_cost(tile.columns)) +
         column_cost(whole.columns % tile.columns);
}

int64_t Lanes(ProductTypes types, const Target& target) {
  return target.vector_bytes / ByteSize(types.sums);
}

}  // namespace

int64_t MostRows(int64_t columns, ProductTypes types, const Target& target) {
  // Without a dot product of bytes, a mask splits each factor into its even and its odd ones.
  const bool splits = ByteSize(types.factors) == 1 && !target.has_byte_dot;
  const int64_t halves = splits ? 2 : 1;
  // Beside the sums: the left factor, and without a fused multiply-add, the product.
  const int64_t spare_registers = target.vector_registers - halves - (splits ? 2 : !target.has_fma);
  return (spare_registers / CeilQuotient(columns, Lanes(types, target))) - halves;
}

std::vector<int64_t> TileWidths(int64_t whole, int64_t group_width, ProductTypes types,
                                const Target& target) {
  const int64_t lanes = Lanes(types, target);
  std::vector<int64_t> widths;
  for (int64_t columns = 1; columns <= std::min(group_width, kMaxVectors * lanes); ++columns) {
    const bool suits =
        group_width < whole ? group_width % columns == 0 : columns % lanes == 0 || columns == whole;
    if (suits && MostRows(columns, types, target) > 0) widths.push_back(columns);
  }
  return widths;
}

TileSize ChooseRegisterTile(TileSize whole, int64_t group_width, ProductTypes types,
                            const Target& target) {
  TileSize best{1, 1};
  __int128 least = std::numeric_limits<int64_t>::max();
  for (const int64_t columns : TileWidths(whole.columns, group_width, types, target)) {
    const int64_t most_rows = std::min({whole.rows, kMaxRows, MostRows(columns, types, target)});
    for (int64_t rows = 1; rows <= most_rows; ++rows) {
      const __int128 cost = Cost(whole, {rows, columns}, Lanes(types, target));
      if (cost >= least) continue;
      least = cost;
      best = {rows, columns};
    }
  }
  return best;
}

}  // namespace granary
