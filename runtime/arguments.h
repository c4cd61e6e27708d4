// Checks a caller's tensors against a model's ports, so that kernels can trust their buffers. A
// message names the input or output at fault.
#pragma once

#include <stddef.h>

#include "runtime/context.h"

namespace granary::runtime {

enum class Role : uint8_t { kInput, kOutput };

// Checks types and shapes, without a look at the data. Inputs give their variables a value, and
// outputs must have the extents that the shape steps computed.
GranaryStatus BindShapes(GranaryContext& context, Role role, List<GranaryTensor> tensors,
                         GranaryError* error);

// After BindShapes: checks the tensors' memory, and notes their addresses and spans.
GranaryStatus BindData(GranaryContext& context, Role role, List<GranaryTensor> tensors,
                       GranaryError* error);

// Once every argument has its span: only inputs may share memory.
GranaryStatus CheckOverlaps(GranaryContext& context, GranaryError* error);

// With the extents that `registers` hold. Negative if those are past the limits on a tensor.
int64_t BytesOf(const Port& port, const int64_t* registers);
// The same, but it fails instead.
GranaryStatus MeasureOutput(const Port& output, const int64_t* registers, int64_t* bytes,
                            GranaryError* error);

}  // namespace granary::runtime
