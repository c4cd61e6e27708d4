// The rules that decide where each stage is computed: inline, in registers, or into a buffer.
#pragma once

#include "compiler/schedule/common/schedule.h"
#include "ir/tensor/program.h"

namespace granary {

// Returns a CPU's placements and outer axes. Nothing that has a cost is computed twice, and what
// must be stored is computed as close to its consumer as possible. The variant and the tilings keep
// their defaults.
Schedule PlaceStages(const TensorProgram& program);

// Returns a GPU's placements, where recomputing is cheaper than storing. Everything but reductions
// is inlined, unless its indices would grow too large, and what must be stored goes to the root.
Schedule PlaceReductions(const TensorProgram& program);

}  // namespace granary
