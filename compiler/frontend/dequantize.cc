#include "compiler/frontend/dequantize.h"

#include <vector>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/encoded.h"
#include "ir/graph/block_coding.h"

namespace granary::frontend {

Result<Value> Dequantize(const Result<Value>& codes, const BlockQuantization& quantization) {
  const auto& [axis, block, scales, given_zero_points, packing, codebook] = quantization;
  Attributes attributes{.shape = GRANARY_TRY(codes).shape, .axis = axis, .block = block};
  if (IsEncoded(codes->dtype) && !packing) {
    BlockQuantization decoded = quantization;
    decoded.codebook = GRANARY_TRY(Codebook(*codes->builder, codes->dtype));
    if (given_zero_points) decoded.zero_points = GRANARY_TRY(Cast(*given_zero_points, DType::kF32));
    return Dequantize(BitCast(codes, DType::kU8), decoded);
  }
  if (block < 1 || block > kMaxElements) return Fail("a block cannot have {} elements", block);
  if (packing) {
    if (packing->bits != 2 && packing->bits != 4 && packing->bits != 8) {
      return Fail("codes of {} bits are not supported, only of 2, 4 and 8", packing->bits);
    }
    if (codes->dtype != DType::kU8) return Fail("packed codes cannot be {}", Name(codes->dtype));
    attributes.shape[axis] = packing->count;
    attributes.bits = packing->bits % 8;
    attributes.descends = packing->is_high_first;
  }
  const Value zero_points =
      given_zero_points ? *given_zero_points : GRANARY_TRY(Number(*codes->builder, DType::kF32, 0));
  const BlockCoding coding(attributes, zero_points.dtype);
  std::vector<Operand> operands = {
      WithContext("the quantised data", EnsureShape(codes, coding.ShapeOf(coding.codes))),
      WithContext("the scales",
                  BroadcastableTo(Cast(scales, DType::kF32), coding.ShapeOf(coding.scales))),
      WithContext("the zero points",
                  BroadcastableTo(zero_points, coding.ShapeOf(coding.zero_points))),
  };
  if (codebook) operands.emplace_back(*codebook);
  return Apply(Op::kDequantize, operands, attributes);
}

Result<Value> UnpackCodes(const Result<Value>& bytes, int64_t axis, const Packing& packing) {
  const Value one = GRANARY_TRY(Number(*GRANARY_TRY(bytes).builder, DType::kF32, 1));
  return Cast(Dequantize(bytes, {.axis = axis, .block = 1, .scales = one, .packing = packing}),
              DType::kU8);
}

}  // namespace granary::frontend
