// The rule that tiles one loop nest for a CPU: which axes are vectorised, how large the register
// tile is, and how a matrix product is blocked for the caches.
#pragma once

#include <cstddef>
#include <optional>

#include "compiler/schedule/common/stages.h"
#include "compiler/target/target.h"

namespace granary {

struct TilingChoice {
  Tiling tiling;
  // If the nest is a matrix product, the stage that is its right factor. The micro-kernel reads
  // that sequentially if it is packed in panels as wide as the tile.
  std::optional<size_t> panel_source;
};

// The rule reads strides, so no parameter in `stages` may be packed. It leaves `is_parallel` to the
// caller.
TilingChoice ChooseTiling(const Stages& stages, size_t stage, const Target& target);

}  // namespace granary
