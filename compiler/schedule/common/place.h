#pragma once

#include "compiler/schedule/common/schedule.h"
#include "ir/tensor/program.h"

namespace granary {

// The rule for where each stage goes, and for the outer axes: nothing that costs anything is
// computed twice, and what must be stored stays as near its reader as it can. Leaves the variant
// and the tilings at their defaults.
Schedule PlaceStages(const TensorProgram& program);

// The rule where computing costs less than storing, as on a GPU: only a reduction is never computed
// twice, and what must be stored goes to the root.
Schedule PlaceReductions(const TensorProgram& program);

}  // namespace granary
