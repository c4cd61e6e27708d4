// Decides which nodes share a kernel. Fuse then moves each group into a function.
#pragma once

#include <vector>

#include "ir/graph/graph.h"

namespace granary {

// A kernel's nodes, in rising order. The last gives its value, and is a reshape, an effect, a
// field or a sequential primitive only if it is alone. Views and constants may be in several
// groups.
using KernelGroup = std::vector<NodeId>;

// Takes a function without dead code. Groups are in the order of their last nodes. Which of
// two anchors gets the work that follows both depends on their order.
std::vector<KernelGroup> GroupKernels(const Function& function);

}  // namespace granary
