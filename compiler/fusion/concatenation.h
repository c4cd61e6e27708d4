// Decides which concatenations need no kernel of their own. The planner *assembles* such a one:
// each input is computed in its place in the result if it can be, and is otherwise copied there.
#pragma once

#include <cstdint>

#include "ir/graph/graph.h"

namespace granary {

// Says which concatenations may be assembled.
enum class Concatenation : uint8_t {
  kByKernel,  // None.
  // Those that lengthen a symbolic first axis, as a cache's does. A GPU's kernels can write only
  // into parts that are contiguous.
  kAppending,
  kInPlace,  // Any.
};

// Returns whether `node` is a concatenation that is assembled if its value has to be in memory.
bool IsAssembled(const Node& node, Concatenation concatenation);

// Returns whether `node` is a concatenation of so many inputs that a kernel should not choose among
// them for each element.
bool HasTooManyParts(const Node& node);

}  // namespace granary
