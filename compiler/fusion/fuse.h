#pragma once

#include <vector>

#include "ir/graph/graph.h"

namespace granary {

// Cuts a function without weights into kernels: at most one reduction or contraction each, with
// the cheap work around it, or one sequential primitive on the kernel's parameters. The function's
// constants must have one element.
//
// Every call gets a function of its own, with one result and with parameters in order of first
// use. Main keeps its parameters and otherwise holds only
//   - calls, whose origins list those of their nodes;
//   - reshapes, which cost nothing: they give another shape to the same memory;
//   - the effects, in their order and with their bodies as they were, and their fields.
// A call comes after every effect that came before one of its nodes.
Module Fuse(const Function& function);

}  // namespace granary
