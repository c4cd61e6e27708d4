// The three things that a caller can ask of a context; c_interface.h says what each does.
#pragma once

#include "runtime/context.h"

namespace granary::runtime {

GranaryStatus Run(GranaryContext& context, List<GranaryTensor> inputs, List<GranaryTensor> outputs,
                  GranaryError* error);

// These fill in the context's output ports.
GranaryStatus DescribeOutputs(GranaryContext& context, List<GranaryTensor> inputs,
                              GranaryError* error);
GranaryStatus RunInContext(GranaryContext& context, List<GranaryTensor> inputs,
                           GranaryError* error);

}  // namespace granary::runtime
