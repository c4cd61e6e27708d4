// Runs a model on a GPU. Kernels use a caller's tensor in place if it is on the device and aligned
// for their widest accesses. Any other tensor is copied through a staging block.
#pragma once

#include "runtime/context.h"

namespace granary::runtime {

// The tensors must have passed the checks of arguments.h. If `outputs` is null, the results go to
// the context's kept outputs. The stream is idle on return, even after a failure.
GranaryStatus RunOnGpu(GranaryContext& context, const GranaryTensor* inputs,
                       const GranaryTensor* outputs, GranaryError* error);

}  // namespace granary::runtime
