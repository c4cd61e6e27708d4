// Lowers a kernel from the graph IR to tensor expressions. Lowering says what each element is, and
// knows nothing about schedules or targets.
#pragma once

#include "ir/graph/graph.h"
#include "ir/tensor/program.h"

namespace granary {

// Returns a program with one placeholder for each of the kernel's parameters, in order. Its
// symbolic extents are listed in the order s0, s1 and so on. Fails on a node that no kernel may
// hold: a weight, an effect, a call, or a constant with several elements.
Result<TensorProgram> Lower(const Function& kernel);

}  // namespace granary
