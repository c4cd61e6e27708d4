// Gives each long formula among a kernel's extents a variable of its own, which the caller
// computes. After a few strided convolutions, a height is a nest of divisions of the model's input.
// A kernel that takes the height itself has simpler indices, lets the rules guess a sensible size,
// and is the same kernel at every resolution of the network.
#pragma once

#include "ir/graph/graph.h"

namespace granary {

struct NamedKernel {
  Function kernel;
  Bindings values;  // The formula that each new variable stands for.
};

// Returns a kernel that computes what `kernel` does, given those values. A formula is long if it
// has a division, a minimum or a maximum. Those that the kernel's own nodes derive, such as a
// convolution's output extents, stay derived. If the kernel's types depend on any other relation
// between its formulas, it is returned as it is.
//
// A variable is also shifted so that no extent subtracts from it: a convolution without padding
// takes h + 2 rows and gives h. Code generation then knows its divisors not to be negative.
NamedKernel NameExtents(const Function& kernel);

}  // namespace granary
