#include "compiler/link/dlpack_type.h"

#include "support/error.h"

namespace granary {
namespace {

uint8_t CodeOf(DType dtype) {
  if (dtype == DType::kBool) return GRANARY_BOOL;
  if (dtype == DType::kBF16) return GRANARY_BFLOAT;
  if (IsFloat(dtype)) return GRANARY_FLOAT;
  return IsSigned(dtype) ? GRANARY_INT : GRANARY_UINT;
}

}  // namespace

GranaryDataType ToDlpack(DType dtype) {
  return {.code = CodeOf(dtype), .bits = static_cast<uint8_t>(BitSize(dtype)), .lanes = 1};
}

DType FromDlpack(GranaryDataType type) {
  for (const DTypeInfo& info : kDTypes) {
    if (CodeOf(info.key) == type.code && info.bits == type.bits) return info.key;
  }
  Bug("no element type matches a DLPack type");
}

}  // namespace granary
