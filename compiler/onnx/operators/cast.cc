// Operators that change a tensor's element type.
#include <array>
#include <string>

#include "compiler/frontend/encoded.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"

namespace granary::onnx_import {
namespace {

Result<DType> TargetType(NodeReader& node) {
  return DTypeFromOnnx(GRANARY_TRY(node.RequiredAttribute<int64_t>("to")));
}

Result<Value> CastTo(NodeReader& node, DType dtype) {
  const std::string mode = GRANARY_TRY(node.Choice("round_mode", {"up", "down", "nearest"}));
  const Rounding rounding = {.saturates = node.Flag("saturate", true),
                             .to_power = mode == "up"     ? Rounding::Direction::kUp
                                         : mode == "down" ? Rounding::Direction::kDown
                                                          : Rounding::Direction::kNearest};
  const Value x = node.Input(0);
  return IsEncoded(dtype) && x.dtype != dtype ? Encode(x, dtype, rounding) : Cast(x, dtype);
}

Result<Value> ImportCast(NodeReader& node) { return CastTo(node, GRANARY_TRY(TargetType(node))); }

Result<Value> ImportCastLike(NodeReader& node) { return CastTo(node, node.Input(1).dtype); }

Result<Value> ImportBitCast(NodeReader& node) {
  const Value x = node.Input(0);
  const DType dtype = GRANARY_TRY(TargetType(node));
  if (BitSize(dtype) != BitSize(x.dtype)) {
    return Fail("{} has {} bits, but {} has {}", Name(x.dtype), BitSize(x.dtype), Name(dtype),
                BitSize(dtype));
  }
  // A bool's byte must hold 0 or 1.
  if (x.dtype == DType::kBool && dtype != DType::kBool) return BitCast(Cast(x, DType::kU8), dtype);
  if (x.dtype != DType::kBool && dtype == DType::kBool) return Cast(BitCast(x, DType::kU8), dtype);
  return BitCast(x, dtype);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"BitCast", 26, 1, ImportBitCast, "", ShortFloats::kKept},
    {"Cast", 6, 1, ImportCast, "", ShortFloats::kKept},
    {"CastLike", 15, 2, ImportCastLike, "", ShortFloats::kKept},
});

}  // namespace

OperatorFamily CastOperators() { return {"Casts", kOperators}; }

}  // namespace granary::onnx_import
