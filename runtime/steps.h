// Interprets the steps of a model's table.
#pragma once

#include "runtime/context.h"

namespace granary::runtime {

// Runs the steps in order, and stops at the first that fails or when the run is cancelled. They run
// in the default floating-point mode, whatever the caller's is. Work for a GPU may still be in its
// stream on return.
GranaryStatus RunSteps(GranaryContext& context, List<Step> steps, GranaryError* error);

}  // namespace granary::runtime
