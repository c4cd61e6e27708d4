// The rule that tiles one loop nest for a CPU: which axes are vectorised, and how large the
// register tile is. product_rule.h has the part for matrix products.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>

#include "compiler/schedule/common/stages.h"
#include "compiler/schedule/cpu/register_tile.h"
#include "compiler/target/target.h"

namespace granary {

// A conservative figure for what stays in a core's L2, next to the data that streams through it.
inline constexpr int64_t kL2Bytes = int64_t{256} << 10;
inline constexpr int64_t kMaxUnrolledEpilogue = 6;  // In operations on one element.

// What the rule found out about a nest that is a matrix product.
struct ProductFacts {
  ProductTypes types;
  int64_t group_width;
  // The parameters that the micro-kernel reads sequentially if they are packed in panels as wide as
  // the tile, by stage, with the rows that each should interleave.
  std::map<size_t, int64_t> interleaves;
  Preparation preparation;  // What pays, if several tiles share each slice.
};

struct TilingChoice {
  Tiling tiling;
  std::optional<ProductFacts> product;
};

// The rule reads strides, so no parameter in `stages` may be packed. It leaves `is_parallel` to the
// caller.
TilingChoice ChooseTiling(const Stages& stages, size_t stage, const Target& target);

}  // namespace granary
