// Checks a caller's tensors against a model's ports, so that kernels can trust their buffers. The
// message of a failure names the input or output at fault.
#pragma once

#include <stdint.h>

#include "runtime/context.h"
#include "runtime/report.h"

namespace granary::runtime {

enum class PortDirection : uint8_t { kInput, kOutput };

inline int ByteSize(GranaryDataType dtype) { return (dtype.bits + 7) / 8; }

// Checks one tensor's type and shape, and binds the variables of an input's. The message of a
// failure continues a sentence that begins with the tensor's name.
GranaryStatus CheckShape(const Port& port, const GranaryTensor& tensor, PortDirection direction,
                         int64_t* registers, GranaryError* error);

// Checks the tensors' number, devices, types and shapes, without reading their data. Inputs bind
// the variables in their shapes. Outputs must have the extents that the shape steps computed.
GranaryStatus BindShapes(GranaryContext& context, PortDirection direction,
                         List<GranaryTensor> tensors, GranaryError* error);

// Checks the tensors' strides, addresses and alignment, and records their address ranges in the
// context. They must have passed BindShapes.
GranaryStatus BindData(GranaryContext& context, PortDirection direction,
                       List<GranaryTensor> tensors, GranaryError* error);

// Fails if an output overlaps an input or another output; inputs may overlap each other. Every
// entry of `context.address_ranges` must be filled in, and this reorders them.
GranaryStatus CheckOverlaps(GranaryContext& context, GranaryError* error);

// Returns the port's size with the extents that `registers` hold, or -1 if an extent is negative or
// there are more than kMaxElements elements.
int64_t BytesOf(const Port& port, const int64_t* registers);

// Like BytesOf, but fails with a message where that returns -1.
GranaryStatus MeasureOutput(const Port& output, const int64_t* registers, int64_t* bytes,
                            GranaryError* error);

// Returns text such as "batch = 2, length, 768", where `length` is not bound yet.
MessageBuffer DescribeShape(const Port& port, const int64_t* registers);

}  // namespace granary::runtime
