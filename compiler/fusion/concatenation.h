// Decides which concatenations need no kernel of their own. The planner *assembles* such a one:
// each input is computed in its place in the result if it can be, and is otherwise copied there.
#pragma once

#include <cstdint>

#include "ir/graph/graph.h"

namespace granary {

// Only a CPU's kernels can write into a part of a tensor.
enum class Concatenation : uint8_t { kByKernel, kInPlace };

// Returns whether `node` is a concatenation that is assembled if its value has to be in memory.
bool IsAssembled(const Node& node, Concatenation concatenation);

// Returns whether `node` is a concatenation of so many inputs that a kernel should not choose among
// them for each element.
bool HasTooManyParts(const Node& node);

}  // namespace granary
