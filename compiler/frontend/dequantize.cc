#include "compiler/frontend/dequantize.h"

#include <vector>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/encoded.h"
#include "ir/encoding.h"
#include "ir/graph/block_coding.h"

namespace granary::frontend {

namespace {

// Packs integers of 2 or 4 bits along `axis` as unsigned codes, which for a signed type are greater
// by half its range.
Result<Value> PackCodes(const Value& x, int64_t axis) {
  const int64_t bits = BitSize(x.dtype);
  const int64_t per_byte = 8 / bits;
  Attributes slice{.shape = x.shape, .starts = Shape(x.rank()), .steps = Ints(x.rank(), 1)};
  slice.shape[axis] = CeilDiv(x.shape[axis], per_byte);
  slice.steps[axis] = per_byte;
  Result<Value> codes = BitCast(x, DType::kU8);
  Attributes padding{.before = Shape(x.rank()), .after = Shape(x.rank())};
  padding.after[axis] = (slice.shape[axis] * per_byte) - x.shape[axis];
  if (padding.after[axis] != 0) codes = Apply(Op::kPad, {codes, 0.0}, padding);

  Result<Value> bytes = codes;
  int signs = 0;
  for (int64_t field = 0; field < per_byte; ++field) {
    slice.starts[axis] = field;
    Result<Value> part = Apply(Op::kSlice, {codes}, slice);
    part = Apply(Op::kAnd, {part, static_cast<double>(EncodingOf(x.dtype).Mask())});
    bytes = field == 0
                ? part
                : Apply(Op::kOr,
                        {bytes, Apply(Op::kShiftLeft, {part, static_cast<double>(field * bits)})});
    signs |= EncodingOf(x.dtype).SignBit() << (field * bits);
  }
  return EncodingOf(x.dtype).Min() < 0 ? Apply(Op::kXor, {bytes, static_cast<double>(signs)})
                                       : bytes;
}

// In a graph each such integer has a byte of its own. Packing them again keeps a weight narrow.
Result<Value> DequantizeSmallIntegers(const Value& codes, BlockQuantization quantization) {
  const int64_t axis = quantization.axis;
  const double offset = -EncodingOf(codes.dtype).Min();
  std::optional<Value>& zero_points = quantization.zero_points;
  if (!zero_points) {
    zero_points = GRANARY_TRY(Number(*codes.builder, DType::kF32, offset));
  } else if (zero_points->rank() == codes.rank() && zero_points->shape[axis].AsInteger() > 1 &&
             zero_points->shape[axis] == CeilDiv(codes.shape[axis], quantization.block)) {
    zero_points = GRANARY_TRY(PackCodes(*zero_points, axis));
  } else {
    zero_points = GRANARY_TRY(Cast(*zero_points, DType::kF32) + offset);
  }
  quantization.packing = {BitSize(codes.dtype), codes.shape[axis]};
  return Dequantize(PackCodes(codes, axis), quantization);
}

}  // namespace

Result<Value> Dequantize(const Result<Value>& codes, const BlockQuantization& quantization) {
  const auto& [axis, block, scales, given_zero_points, packing, codebook, admits_int8] =
      quantization;
  Attributes attributes{
      .shape = GRANARY_TRY(codes).shape, .axis = axis, .block = block, .admits_int8 = admits_int8};
  if (block < 1 || block > kMaxElements) return Fail("a block cannot have {} elements", block);
  if (IsEncoded(codes->dtype) && !packing && EncodingOf(codes->dtype).IsInteger() &&
      codes->builder->IsKnown(*codes) && ElementCount(codes->shape) != 0) {
    return DequantizeSmallIntegers(*codes, quantization);
  }
  if (IsEncoded(codes->dtype) && !packing) {
    BlockQuantization decoded = quantization;
    decoded.codebook = GRANARY_TRY(Codebook(*codes->builder, codes->dtype));
    if (given_zero_points) decoded.zero_points = GRANARY_TRY(Cast(*given_zero_points, DType::kF32));
    return Dequantize(BitCast(codes, DType::kU8), decoded);
  }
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
