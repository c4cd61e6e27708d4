#include "compiler/frontend/encoded.h"

#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "compiler/frontend/dequantize.h"
#include "compiler/frontend/tensor_ops.h"
#include "ir/encoding.h"

namespace granary::frontend {
namespace {

// The layout of one of the floats from which codes are computed.
struct WideFloat {
  DType dtype;
  DType bits;
  double mantissa_bits;
  double bias;
};

constexpr WideFloat kSingle = {DType::kF32, DType::kU32, 23, 127};
constexpr WideFloat kDouble = {DType::kF64, DType::kU64, 52, 1023};

Result<Value> Select(const Operand& condition, const Operand& if_true, const Operand& if_false) {
  return Apply(Op::kSelect, {condition, if_true, if_false});
}

// ONNX leaves a float that is out of range undefined, but its own cases expect 0.
Result<Value> IntegerCodes(const Value& x, const Encoding& encoding) {
  Result<Value> integers = x;
  if (IsFloat(x.dtype)) {
    const Result<Value> rounded = Apply(Op::kRound, {Widened(x)});
    const Result<Value> fits =
        Apply(Op::kEqual, {rounded, Clamp(rounded, encoding.Min(), encoding.Max())});
    integers = Cast(Select(fits, rounded, 0.0), DType::kI8);
  }
  return Apply(Op::kAnd, {Cast(integers, DType::kU8), static_cast<double>(encoding.Mask())});
}

// Codes count the type's numbers in order. So a magnitude's code is the count of those in the lower
// binades, plus its significand, and a significand that rounds up carries into the next binade.
Result<Value> MagnitudeCodes(const Result<Value>& magnitude, const WideFloat& wide,
                             const Encoding& encoding) {
  const double least_exponent = wide.bias + 1 - encoding.bias;  // Subnormals have it too.
  const Result<Value> exponent =
      Apply(Op::kMax, {Apply(Op::kShiftRight, {BitCast(magnitude, wide.bits), wide.mantissa_bits}),
                       least_exponent});
  const Result<Value> steps_per_unit =
      BitCast(Apply(Op::kShiftLeft,
                    {((2 * wide.bias) + encoding.mantissa_bits) - exponent, wide.mantissa_bits}),
              wide.dtype);
  return (Cast(exponent - least_exponent, DType::kU8) * std::exp2(encoding.mantissa_bits)) +
         Cast(Apply(Op::kRound, {magnitude * steps_per_unit}), DType::kU8);
}

Result<Value> FloatCodes(const Value& number, const Encoding& encoding, bool saturates) {
  // Only an f64 could be rounded twice on its way through f32.
  const WideFloat& wide = number.dtype == DType::kF64 ? kDouble : kSingle;
  Result<Value> x = Cast(number, wide.dtype);
  const Result<Value> is_nan = Apply(Op::kIsNan, {x});
  const double max = encoding.Max();
  if (!encoding.nan) x = Select(is_nan, max, x);

  const bool overflows = encoding.nan && !saturates;
  const Result<Value> magnitude =
      Apply(Op::kMin, {Apply(Op::kAbs, {x}), overflows ? 2 * max : max});
  Result<Value> codes = MagnitudeCodes(magnitude, wide, encoding);
  if (overflows) codes = Apply(Op::kMin, {codes, encoding.largest + 1.0});
  if (encoding.nan) codes = Select(is_nan, static_cast<double>(*encoding.nan), codes);

  const Result<Value> is_negative =
      Apply(Op::kShiftRight, {BitCast(x, wide.bits), static_cast<double>(BitSize(wide.bits) - 1)});
  Result<Value> sign = Cast(is_negative, DType::kU8) * static_cast<double>(encoding.SignBit());
  // Some types have no negative zero, and use its code for NaN.
  if (encoding.nan == encoding.SignBit()) sign = IfLess(0.0, codes, sign, 0.0);
  return Apply(Op::kOr, {codes, sign});
}

// This computes in f64, where the least power is not subnormal.
Result<Value> PowerCodes(const Value& x, const Encoding& encoding, const Rounding& rounding) {
  const Result<Value> magnitude = Apply(Op::kAbs, {Cast(x, kDouble.dtype)});
  const Result<Value> clamped = Clamp(magnitude, encoding.Min(), encoding.Max());
  // Adding this to the mantissa carries into the exponent just if the magnitude rounds up.
  const double carry = std::exp2(kDouble.mantissa_bits);
  const double increment = rounding.to_power == Rounding::Direction::kUp        ? carry - 1
                           : rounding.to_power == Rounding::Direction::kNearest ? carry / 2
                                                                                : 0;
  const Result<Value> exponent =
      Apply(Op::kShiftRight, {BitCast(clamped, kDouble.bits) + increment, kDouble.mantissa_bits});
  const Result<Value> has_code =
      Apply(Op::kEqual, {clamped, rounding.saturates ? clamped : magnitude});
  return Select(has_code, Cast(exponent - (kDouble.bias - encoding.bias), DType::kU8),
                static_cast<double>(*encoding.nan));
}

}  // namespace

Result<Value> Encode(const Result<Value>& x, DType dtype, const Rounding& rounding) {
  Value number = GRANARY_TRY(x);
  if (IsEncoded(number.dtype))
    number = GRANARY_TRY(Decode(x, EncodingOf(x->dtype).IsInteger() ? DType::kI8 : DType::kF32));
  const Encoding& encoding = EncodingOf(dtype);
  switch (encoding.kind) {
    case Encoding::Kind::kSigned:
    case Encoding::Kind::kUnsigned:
      return BitCast(IntegerCodes(number, encoding), dtype);
    case Encoding::Kind::kFloat:
      return BitCast(FloatCodes(number, encoding, rounding.saturates), dtype);
    case Encoding::Kind::kPowerOfTwo:
      return BitCast(PowerCodes(number, encoding, rounding), dtype);
  }
  std::unreachable();
}

Result<Value> Decode(const Result<Value>& x, DType dtype) {
  const DType encoded = GRANARY_TRY(x).dtype;
  const Result<Value> numbers = LookUp(BitCast(x, DType::kU8), Codebook(*x->builder, encoded));
  // A negative integer wraps into an unsigned type, whereas a float would saturate.
  const bool wraps = EncodingOf(encoded).IsInteger() && IsUnsigned(dtype);
  return Cast(wraps ? Cast(numbers, DType::kI8) : numbers, dtype);
}

Result<Value> Codebook(GraphBuilder& builder, const std::function<float(uint8_t)>& value_of) {
  std::vector<float> values;
  for (int byte = 0; byte <= std::numeric_limits<uint8_t>::max(); ++byte)
    values.push_back(value_of(byte));
  return Constant(builder, TensorData::Of(DType::kF32, {std::ssize(values)}, values));
}

Result<Value> Codebook(GraphBuilder& builder, DType dtype) {
  return Codebook(builder, std::bind_front(&Encoding::Decode, EncodingOf(dtype)));
}

Result<Value> LookUp(const Result<Value>& bytes, const Result<Value>& codebook) {
  if (GRANARY_TRY(bytes).rank() == 0) return Reshape(LookUp(Reshape(bytes, {1}), codebook), {});
  const Value one = GRANARY_TRY(Number(*bytes->builder, DType::kF32, 1));
  const Value entries = GRANARY_TRY(codebook);
  return Dequantize(bytes, {.axis = 0, .block = 1, .scales = one, .codebook = entries});
}

Result<Value> Weight(GraphBuilder& builder, const TensorData& data, std::string origin) {
  const int64_t bits = BitSize(data.dtype);
  // UnpackCodes takes no codes that straddle bytes.
  if (!data.is_packed || 8 % bits != 0)
    return builder.Add({.op = Op::kWeight, .data = Unpacked(data), .origin = std::move(origin)});
  const TensorData bytes = {DType::kU8, {std::ssize(data.bytes.view)}, data.bytes};
  const Shape shape = ToShape(data.shape);
  const Result<Value> codes =
      UnpackCodes(Weight(builder, bytes, std::move(origin)), 0, {bits, ElementCount(shape)});
  return BitCast(Reshape(codes, shape), data.dtype);
}

}  // namespace granary::frontend
