#include "compiler/link/dlpack_type.h"

#include "support/error.h"

namespace granary {
namespace {

uint8_t CodeOf(DType dtype) {
  switch (dtype) {
    case DType::kBool:
      return GRANARY_BOOL;
    case DType::kBF16:
      return GRANARY_BFLOAT;
    case DType::kI2:
    case DType::kI4:
      return GRANARY_INT;
    case DType::kU2:
    case DType::kU4:
      return GRANARY_UINT;
    case DType::kF4E2M1:
      return GRANARY_FLOAT4_E2M1FN;
    case DType::kF6E2M3:
      return GRANARY_FLOAT6_E2M3FN;
    case DType::kF6E3M2:
      return GRANARY_FLOAT6_E3M2FN;
    case DType::kF8E4M3FN:
      return GRANARY_FLOAT8_E4M3FN;
    case DType::kF8E4M3FNUZ:
      return GRANARY_FLOAT8_E4M3FNUZ;
    case DType::kF8E5M2:
      return GRANARY_FLOAT8_E5M2;
    case DType::kF8E5M2FNUZ:
      return GRANARY_FLOAT8_E5M2FNUZ;
    case DType::kF8E8M0:
      return GRANARY_FLOAT8_E8M0FNU;
    default:
      GRANARY_CHECK(IsNumber(dtype));
      return IsFloat(dtype) ? GRANARY_FLOAT : IsSigned(dtype) ? GRANARY_INT : GRANARY_UINT;
  }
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
