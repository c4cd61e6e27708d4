// A run on a GPU. Kernels use a caller's tensor in place if it is on the device and aligned for
// their widest accesses, and otherwise a copy of it there.
#pragma once

#include "runtime/context.h"

namespace granary::runtime {

// Takes tensors that are bound and checked. Without `outputs`, it leaves them in the context's kept
// outputs. Nothing is left on the stream, even after a failure.
GranaryStatus RunOnGpu(GranaryContext& context, const GranaryTensor* inputs,
                       const GranaryTensor* outputs, GranaryError* error);

}  // namespace granary::runtime
