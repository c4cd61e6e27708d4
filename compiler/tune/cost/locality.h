// Estimates what the accesses of one block cost in traffic, from how far the loops around it can go
// before what they touch outgrows a cache.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "compiler/tune/cost/block_runs.h"

namespace granary {

inline constexpr std::array kCacheBytes{32.0 * 1024, 192.0 * 1024, 1024.0 * 1024};

struct MemoryAccess {
  Expr position;
  double element_bytes;
  double buffer_bytes;
};

// The loops around a block, from the outside in, and the indices that are named on the way.
struct LoopPath {
  std::vector<const For*> loops;
  std::vector<const Let*> lets;
};

// Each figure but the last is for one run of the block.
struct Locality {
  std::array<double, kCacheBytes.size()> missed_bytes{};
  // Separate stretches of memory among those that pass the smallest cache, and the largest. A
  // hardware prefetcher starts afresh at each.
  double near_stretches = 0;
  double far_stretches = 0;
  double rivals = 0;  // How many of a tile's lines want one set of the first-level cache.
};

Locality LocalityOf(std::span<const MemoryAccess> accesses, const LoopPath& path,
                    IndexValues variables);

}  // namespace granary
