#pragma once

#include "ir/graph/graph.h"

namespace granary {

// What one call of a kernel does, in terms of its variables s0, s1 and so on.
struct KernelWork {
  // Two for each multiply-add of a contraction, and one for each element that any other arithmetic
  // node gives or reduces.
  Expr operations;
  // Of its parameters and its result, once each. A table counts only as far as it is gathered from.
  Expr bytes;
};

KernelWork WorkOf(const Function& kernel);

}  // namespace granary
