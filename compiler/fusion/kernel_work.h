// Counts the arithmetic and the memory traffic of a kernel, for profiles and for the tuner.
#pragma once

#include "ir/graph/graph.h"

namespace granary {

// The work of one call of a kernel, in terms of its canonical variables s0, s1 and so on.
struct KernelWork {
  // Counts two for each multiply-add of a contraction, and one for each element that any other
  // arithmetic node produces or reduces.
  Expr operations;
  // The sizes of the parameters and the result. For a table that is gathered from, only the
  // gathered elements count.
  Expr bytes;
};

KernelWork WorkOf(const Function& kernel);

}  // namespace granary
