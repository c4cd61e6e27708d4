#include "compiler/link/dlpack_type.h"

#include <utility>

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
  return {.code = CodeOf(dtype), .bits = static_cast<uint8_t>(8 * ByteSize(dtype)), .lanes = 1};
}

DType FromDlpack(GranaryDataType type) {
  for (int number = 0; number <= std::to_underlying(DType::kF64); ++number) {
    const auto dtype = static_cast<DType>(number);
    if (CodeOf(dtype) == type.code && 8 * ByteSize(dtype) == type.bits) return dtype;
  }
  Bug("no element type matches a DLPack type");
}

}  // namespace granary
