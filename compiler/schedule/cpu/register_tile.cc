#include "compiler/schedule/cpu/register_tile.h"

#include <algorithm>
#include <limits>

#include "ir/expr/arithmetic.h"

namespace granary {
namespace {

// With more rows, a power-of-two stride makes them evict each other from L1, and their addresses no
// longer fit in x86's general registers.
constexpr int64_t kMaxRows = 8;
constexpr int64_t kMaxVectors = 8;

// Returns the cost of one iteration of the micro-kernel, in eighths of a cycle. The model is a core
// that issues two multiply-adds and two loads in a cycle, with a multiply-add latency of four. A
// little is added for the loop, and for each vector of weights, which comes from L2.
int64_t StepCost(int64_t rows, int64_t vectors) {
  if (rows == 0 || vectors == 0) return 0;
  return (4 * std::max({rows * vectors, rows + vectors + 1, int64_t{8}})) + vectors + 4;
}

// The guess for symbolic rows, times the most columns that a tensor may have, overflows 64 bits.
__int128 Cost(TileSize whole, TileSize tile, int64_t lanes) {
  const auto column_cost = [&](int64_t columns) -> __int128 {
    const int64_t vectors = CeilQuotient(columns, lanes);
    return (whole.rows / tile.rows * StepCost(tile.rows, vectors)) +
           StepCost(whole.rows % tile.rows, vectors);
  };
  const __int128 panel = column_cost(tile.columns);
  const int64_t rest = whole.columns % tile.columns;
  // Threads share out whole panels, so about half of what a narrow one saves is spent waiting.
  const __int128 tail = rest == 0 ? 0 : (column_cost(rest) + panel) / 2;
  return (whole.columns / tile.columns * panel) + tail;
}

int64_t Lanes(ProductTypes types, const Target& target) {
  return target.vector_bytes / ByteSize(types.sums);
}

}  // namespace

int64_t MaxTileRows(int64_t columns, ProductTypes types, const Target& target) {
  const int64_t vectors = CeilQuotient(columns, Lanes(types, target));
  // Each vector of columns takes two registers to unpack its codes, and four go to the work on one
  // row. The rest hold a term's dot products. The float sums change so rarely that they may spill.
  if (types.products_per_term > 1) return ((target.vector_registers - 4) / vectors) - 2;
  // Set aside the left factor, and the temporaries of a multiply-add that is not one instruction:
  // the product, and for bytes the ones by which it is widened. Each vector of columns then takes a
  // register for each row, and one for the right factor.
  int64_t temporaries = target.Has(Feature::kFma) && types.factors != DType::kI16 ? 0 : 1;
  if (IsByte(types.factors)) temporaries = target.HasByteDot() ? 0 : 2;
  return ((target.vector_registers - 1 - temporaries) / vectors) - 1;
}

std::vector<int64_t> TileWidths(int64_t whole, int64_t group_width, ProductTypes types,
                                const Target& target) {
  const int64_t lanes = Lanes(types, target);
  std::vector<int64_t> widths;
  for (int64_t columns = 1; columns <= std::min(group_width, kMaxVectors * lanes); ++columns) {
    const bool suits =
        group_width < whole ? group_width % columns == 0 : columns % lanes == 0 || columns == whole;
    if (suits && MaxTileRows(columns, types, target) > 0) widths.push_back(columns);
  }
  return widths;
}

TileSize ChooseRegisterTile(TileSize whole, int64_t group_width, ProductTypes types,
                            const Target& target) {
  TileSize best{1, 1};
  __int128 least = std::numeric_limits<int64_t>::max();
  for (const int64_t columns : TileWidths(whole.columns, group_width, types, target)) {
    const int64_t most_rows = std::min({whole.rows, kMaxRows, MaxTileRows(columns, types, target)});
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
