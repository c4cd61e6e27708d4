// The walk through a plan.
#pragma once

#include "runtime/context.h"

namespace granary::runtime {

// Stops at the first step that fails, or when the run is cancelled. The caller's floating-point
// mode does not reach the steps.
GranaryStatus RunSteps(GranaryContext& context, List<Step> steps, GranaryError* error);

}  // namespace granary::runtime
