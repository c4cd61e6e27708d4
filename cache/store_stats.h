// How much a local store holds.
#pragma once

#include <cstdint>

namespace granary {

// What a result counts for beside its blob, so that a bound on bytes also bounds their number.
inline constexpr uint64_t kBytesPerResult = 128;

struct StoreStats {
  uint64_t results = 0;
  uint64_t blobs = 0;  // Equal results share one.
  uint64_t bytes = 0;  // What the size bound applies to: before compression.
};

}  // namespace granary
