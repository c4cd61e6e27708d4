// Gives the plans of one model for several CPU levels one weights file. Each level wants panels as
// wide as its own vectors, so the file holds every tensor in row-major order, and each plan's setup
// starts by packing those that it reads in panels.
#pragma once

#include <vector>

#include "compiler/plan/plan_model.h"

namespace granary {

// The models must have been planned from one LiftedModel. The first's plan stays the result's, and
// the others become its fallbacks.
PlannedModel MergeLevels(std::vector<PlannedModel> levels);

}  // namespace granary
