// The runtime's memory. It comes straight from mmap, one mapping for each handle or block, so that
// it is aligned, can have huge pages, and goes back to the system as soon as it is freed.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "runtime/c_interface.h"

namespace granary::runtime {

struct Mapping {
  char* start;  // Null for no mapping.
  size_t size;
};

// Does nothing if there is no mapping.
void Unmap(Mapping mapping);

constexpr size_t RoundUp(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

// Data that lie this far apart suffer no false sharing. It is two cache lines, because processors
// fetch them in pairs.
inline constexpr size_t kPartAlignment = 128;

// The smallest page of any target. Hardware prefetchers stop at its end.
inline constexpr size_t kPageBytes = 4096;

// Places the parts of one allocation one after another.
struct AllocationLayout {
  size_t size = 0;

  // Returns the new part's offset.
  size_t Add(size_t bytes, size_t alignment = kPartAlignment) {
    const size_t offset = RoundUp(size, alignment);
    size = offset + bytes;
    return offset;
  }
};

// Maps zeroed memory for the layout, whose offsets count from `*start`. The caller must Unmap
// `*mapping`.
GranaryStatus Allocate(AllocationLayout layout, Mapping* mapping, char** start,
                       GranaryError* error);

// Memory whose size is known only during a run. It grows when it must, and never shrinks. All zeros
// make an empty one.
struct MemoryBlock {
  Mapping mapping;  // There is none while the block is part of a larger allocation.
  char* start;
  int64_t capacity;
};

// What happens to a block's bytes when it moves.
enum class Contents : uint8_t { kLost, kKept };

// Chooses the new capacity of a block that is too small for `bytes`, and fails above kMaxBytes.
// Here and below, `user` names what needs the memory, for the message of a failure.
GranaryStatus ChooseCapacity(const MemoryBlock& block, int64_t bytes, const char* user,
                             int64_t* capacity, GranaryError* error);

// Moves the block to memory of at least `bytes`. A failure leaves it as it was.
GranaryStatus Enlarge(MemoryBlock& block, int64_t bytes, Contents contents, const char* user,
                      GranaryError* error);

// Enlarges the block if it is smaller than `bytes`.
inline GranaryStatus Reserve(MemoryBlock& block, int64_t bytes, Contents contents, const char* user,
                             GranaryError* error) {
  return bytes <= block.capacity ? GRANARY_OK : Enlarge(block, bytes, contents, user, error);
}

}  // namespace granary::runtime
