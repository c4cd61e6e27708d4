// Decides which nodes share a kernel. Fuse then moves each group into a function.
#pragma once

#include <vector>

#include "compiler/fusion/concatenation.h"
#include "ir/graph/graph.h"

namespace granary {

// The nodes of one kernel, in ascending order. The last one is the kernel's result. If that is a
// reshape, an effect, a field, a sequential primitive or an assembled concatenation, it is the only
// node. Views and constants may be in several groups.
using KernelGroup = std::vector<NodeId>;

// Returns the groups of a function that has no dead code, in the order of their last nodes. If two
// contractions or reductions feed the same elementwise work, their order decides which one gets it.
std::vector<KernelGroup> GroupKernels(const Function& function, Concatenation concatenation);

}  // namespace granary
