// All of the runtime's memory comes straight from the system, one mapping for each handle or
// block, so that it is aligned, can have huge pages, and goes back at once.
#pragma once

#include <stddef.h>

#include "runtime/c_interface.h"

namespace granary::runtime {

struct Mapping {
  char* start;  // Null for no mapping.
  size_t size;
};

void Unmap(Mapping mapping);

constexpr size_t RoundUp(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

// Two cache lines, because processors fetch them in pairs: what lies this far apart is not shared.
inline constexpr size_t kPartAlignment = 128;

// The smallest page of any target. Hardware prefetchers stop at its end.
inline constexpr size_t kPageBytes = 4096;

// Places the parts of one allocation.
struct Layout {
  size_t size = 0;

  // Returns the new part's offset.
  size_t Add(size_t bytes, size_t alignment = kPartAlignment) {
    const size_t offset = RoundUp(size, alignment);
    size = offset + bytes;
    return offset;
  }
};

// Maps zeroed memory and points `start` at the layout's place in it.
GranaryStatus Allocate(Layout layout, Mapping* mapping, char** start, GranaryError* error);

}  // namespace granary::runtime
