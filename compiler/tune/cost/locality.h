// Estimates the cache traffic of one block's memory accesses. It grows their footprint through the
// enclosing loops, from the innermost outwards, until that no longer fits in a cache.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "compiler/tune/cost/block_runs.h"

namespace granary {

// The capacities of the modelled caches, in increasing order.
inline constexpr std::array kCacheBytes{32.0 * 1024, 192.0 * 1024, 1024.0 * 1024};

struct MemoryAccess {
  Expr position;
  double element_bytes;
  double buffer_bytes;
};

// The loops that enclose a block, outermost first, and the indices that are defined on the way in.
struct LoopPath {
  std::vector<const For*> loops;
  std::vector<const Let*> lets;
};

// All figures but `set_conflicts` are for one run of the block.
struct Locality {
  std::array<double, kCacheBytes.size()> missed_bytes{};
  // The number of separate contiguous segments in the misses of the smallest cache, and of the
  // largest. A hardware prefetcher has to restart at each.
  double near_segments = 0;
  double far_segments = 0;
  double set_conflicts = 0;  // How many of a register tile's cache lines map to one set of L1.
};

// Returns the estimate for a block that makes `accesses` inside the loops of `path`. `variables`
// gives the values of the kernel's symbolic extents.
Locality LocalityOf(std::span<const MemoryAccess> accesses, const LoopPath& path,
                    IndexValues variables);

}  // namespace granary
