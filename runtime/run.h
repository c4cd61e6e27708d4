// Implements MODEL_run, MODEL_describe_outputs and MODEL_run_in_context, whose contracts are in
// c_interface.h. The caller must have exclusive use of the context.
#pragma once

#include "runtime/context.h"

namespace granary::runtime {

GranaryStatus Run(GranaryContext& context, List<GranaryTensor> inputs, List<GranaryTensor> outputs,
                  GranaryError* error);

// These two leave their results in `context.output_ports`.
GranaryStatus DescribeOutputs(GranaryContext& context, List<GranaryTensor> inputs,
                              GranaryError* error);
GranaryStatus RunInContext(GranaryContext& context, List<GranaryTensor> inputs,
                           GranaryError* error);

}  // namespace granary::runtime
