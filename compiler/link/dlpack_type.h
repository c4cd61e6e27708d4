// Converts between the IRs' element types and those of the C interface, which are DLPack's.
#pragma once

#include "ir/dtype.h"
#include "runtime/c_interface.h"

namespace granary {

GranaryDataType ToDlpack(DType dtype);

// The type must be one that ToDlpack gives.
DType FromDlpack(GranaryDataType type);

}  // namespace granary
