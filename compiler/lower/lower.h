#pragma once

#include "ir/graph/graph.h"
#include "ir/tensor/program.h"

namespace granary {

// Spells a kernel out as tensor expressions, with a placeholder for each parameter, in order. It
// knows nothing of schedules or targets. Fails on a weight, a call, or a constant of several
// elements, none of which a kernel holds. Variables are listed in the order s0, s1 and so on.
Result<TensorProgram> Lower(const Function& kernel);

}  // namespace granary
