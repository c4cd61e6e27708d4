#pragma once

#include <vector>

#include "ir/graph/graph.h"

namespace granary {

// Cuts a function without weights into kernels: at most one reduction or contraction each, with
// the cheap work around it. The function's constants must have one element.
//
// Every call gets a function of its own, with one result and with parameters in order of first
// use. Main keeps its parameters and otherwise holds only calls and reshapes, which cost nothing:
// they give another shape to the same memory. Each result of main is, perhaps through reshapes, a
// different call's value. A call's origin lists those of its nodes.
Module Fuse(const Function& function);

// For each node of such a main, the parameter or call whose memory holds its value.
std::vector<NodeId> MemoryOwners(const Function& main);

}  // namespace granary
