// Memory whose size only a run knows. It grows when it must, and never shrinks.
#pragma once

#include <stdint.h>

#include "runtime/memory.h"

namespace granary::runtime {

// All zeros make an empty one.
struct Block {
  Mapping mapping;  // None while the block is part of a larger allocation.
  char* start;
  int64_t capacity;
};

enum class Contents : uint8_t { kLost, kKept };

// What a block that is too small for `bytes` should grow to.
GranaryStatus ChooseCapacity(const Block& block, int64_t bytes, const char* user, int64_t* capacity,
                             GranaryError* error);

// Moves the block to larger memory, or fails and leaves it as it was. `user` is for the message.
GranaryStatus Enlarge(Block& block, int64_t bytes, Contents contents, const char* user,
                      GranaryError* error);

inline GranaryStatus Reserve(Block& block, int64_t bytes, Contents contents, const char* user,
                             GranaryError* error) {
  return bytes <= block.capacity ? GRANARY_OK : Enlarge(block, bytes, contents, user, error);
}

}  // namespace granary::runtime
