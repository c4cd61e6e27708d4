// The walk through a plan.
#pragma once

#include "runtime/context.h"

namespace granary::runtime {

// Stops at the first step that fails.
GranaryStatus RunSteps(GranaryContext& context, List<Step> steps, GranaryError* error);

}  // namespace granary::runtime
