// A model's plan as the link stage writes it into the library and the runtime walks it. The layout
// is the same on every target. Changing it changes the version in entry_points.h.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "runtime/c_interface.h"
#include "runtime/kernel_abi.h"

namespace granary::runtime {

template <typename Item>
struct List {
  const Item* items;
  size_t size;

  const Item* begin() const { return items; }
  const Item* end() const { return items + size; }
};

// These mean what their namesakes in compiler/plan.h do.
enum class Space : uint64_t { kInput, kOutput, kArena, kWeights, kDerived };

struct Location {
  Space space;
  size_t position;
};

struct Call {
  GranaryKernel* kernel;
  List<Location> arguments;
  const char* origin;
};

struct ModelTable {
  List<GranaryPort> inputs;
  List<GranaryPort> outputs;
  List<Call> setup_calls;
  List<Call> calls;
  int64_t x86_level;  // The N of x86-64-vN, and 0 on other architectures.
  size_t arena_bytes;
  size_t weights_bytes;
  size_t derived_bytes;
  // These three are the most that any call needs.
  size_t scratch_bytes;
  size_t thread_scratch_bytes;
  size_t argument_count;
  uint8_t weights_fingerprint[32];
};

}  // namespace granary::runtime
