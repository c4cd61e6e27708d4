// Scales and zero points are weights like any other: nothing here reads their values.
#include "compiler/onnx/operators/quantize_linear.h"

#include <array>
#include <optional>
#include <string_view>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/dequantize.h"
#include "compiler/frontend/encoded.h"
#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"
#include "ir/encoding.h"

namespace granary::onnx_import {
namespace {

bool HasOneElement(const Value& x) { return ElementCount(x.shape) == 1; }

// Returns the type that an attribute names, or `fallback` if it is absent or zero.
Result<DType> TypeAttribute(NodeReader& node, std::string_view name, DType fallback) {
  const int64_t code = node.Int(name, 0);
  return code == 0 ? fallback : DTypeFromOnnx(code);
}

// Returns `x` as f32, after rounding it to `precision`.
Result<Value> InPrecision(const Result<Value>& x, DType precision) {
  return Cast(Cast(x, precision), DType::kF32);
}

// Says which elements of the first input share a scale and a zero point.
struct Granularity {
  int64_t axis;
  int64_t block;  // It is 0 unless the parameters are per block.
};

Result<Granularity> ReadGranularity(NodeReader& node) {
  const int64_t axis = node.Int("axis", 1);
  const int64_t block = node.Int("block_size", 0);
  if (block < 0 || block > kMaxElements) return Fail("block_size cannot be {}", block);
  if (block == 0 || HasOneElement(node.Input(1))) return Granularity{axis, 0};
  return Granularity{GRANARY_TRY(ResolveAxis(axis, node.Input(0).rank())), block};
}

Result<Value> PerBlock(const Value& parameter, const Value& x, const Granularity& granularity) {
  Shape blocks = x.shape;
  blocks[granularity.axis] = CeilDiv(x.shape[granularity.axis], granularity.block);
  return EnsureShape(parameter, blocks);
}

// Works like PerTensorOrAxis, but the parameter may also be per block.
Result<Value> BroadcastParameter(const Value& parameter, const Value& x,
                                 const Granularity& granularity) {
  const auto [axis, block] = granularity;
  if (block == 0 || HasOneElement(parameter)) return PerTensorOrAxis(parameter, x, axis);
  const Result<Value> block_of = Iota(*x.builder, x.shape[axis]) / static_cast<double>(block);
  return Apply(Op::kGather, {PerBlock(parameter, x, granularity), block_of}, {.axis = axis});
}

bool IsEncodedFloat(DType dtype) { return IsEncoded(dtype) && !EncodingOf(dtype).IsInteger(); }

Result<Value> ImportDynamicQuantizeLinear(NodeReader& node) {
  const auto [bytes, scale, zero_point] = GRANARY_TRY(QuantizeDynamically(node.Input(0)));
  return node.SetOutputs(Values{bytes, scale, zero_point});
}

constexpr auto kOperators = std::to_array<Operator>({
    {"DequantizeLinear", 10, 2, ImportDequantizeLinear, "", ShortFloats::kKept},
    {"DynamicQuantizeLinear", 11, 1, ImportDynamicQuantizeLinear},
    {"QuantizeLinear", 10, 2, ImportQuantizeLinear, "", ShortFloats::kKept},
});

}  // namespace

Result<Value> PerTensor(const Value& parameter, const Value& /*x*/) {
  if (!HasOneElement(parameter)) return Fail("this scale or zero point must have one element");
  return Reshape(parameter, {});
}

Result<Value> PerTensorOrAxis(const Value& parameter, const Value& x, int64_t axis) {
  if (HasOneElement(parameter)) return Reshape(parameter, {});
  axis = GRANARY_TRY(ResolveAxis(axis, x.rank()));
  return AlongAxis(EnsureShape(parameter, {x.shape[axis]}), axis, x.rank());
}

Status CheckZeroPoint(const Value& x, const Value& zero_point) {
  if (zero_point.dtype == x.dtype) return {};
  return Fail("the zero point of {} cannot be {}", Name(x.dtype), Name(zero_point.dtype));
}

Result<Value> DequantizeByAxis(const Value& x, const Value& scale,
                               const std::optional<Value>& zero_point, int64_t axis) {
  if (x.rank() == 0)
    return Reshape(DequantizeByAxis(GRANARY_TRY(Reshape(x, {1})), scale, zero_point, 0), {});
  BlockQuantization quantization{
      .axis = 0, .block = 1, .scales = GRANARY_TRY(PerTensorOrAxis(scale, x, axis))};
  if (zero_point) {
    GRANARY_TRY(CheckZeroPoint(x, *zero_point));
    quantization.zero_points = GRANARY_TRY(PerTensorOrAxis(*zero_point, x, axis));
  } else if (IsByte(x.dtype)) {
    quantization.zero_points = GRANARY_TRY(Number(*x.builder, x.dtype, 0));
  }
  // Small integers are packed along this axis, which should be the one that a product sums over.
  if (x.rank() > 1 && quantization.scales.rank() == x.rank() && quantization.scales.shape[0] != 1)
    quantization.axis = 1;
  return Dequantize(x, quantization);
}

Result<Value> Quantize(const Result<Value>& steps, const Result<Value>& zero_point) {
  const DType dtype = GRANARY_TRY(zero_point).dtype;
  if (IsEncoded(dtype) ? IsEncodedFloat(dtype) : !IsInteger(dtype) || ByteSize(dtype) > 2)
    return Fail("cannot quantise to {}", Name(dtype));
  const Result<Value> sum = Apply(Op::kRound, {steps}) + Cast(zero_point, DType::kF32);
  if (!IsEncoded(dtype)) return Cast(sum, dtype);
  // Unlike a cast to a wider integer, encoding does not saturate.
  return Encode(Clamp(sum, EncodingOf(dtype).Min(), EncodingOf(dtype).Max()), dtype);
}

Result<DynamicallyQuantized> QuantizeDynamically(const Value& x) {
  constexpr double kSteps = 255;
  if (x.dtype != DType::kF32) return Fail("the input is {} instead of f32", Name(x.dtype));
  const Ints axes = AxisRange(0, x.rank());
  const Result<Value> least = Apply(Op::kMin, {Reshape(Reduce(Op::kReduceMin, x, axes), {}), 0.0});
  const Result<Value> most = Apply(Op::kMax, {Reshape(Reduce(Op::kReduceMax, x, axes), {}), 0.0});
  const Result<Value> step = (most - least) / kSteps;
  // An input of all zeros has no range, and ONNX gives it a scale of 1.
  const Result<Value> scale = Apply(Op::kSelect, {Apply(Op::kEqual, {step, 0.0}), 1.0, step});
  const Result<Value> zero_point =
      Quantize(0.0 - (least / scale), Number(*x.builder, DType::kU8, 0));
  return DynamicallyQuantized{GRANARY_TRY(Quantize(x / scale, zero_point)), *scale, *zero_point};
}

Result<Value> ImportQuantizeLinear(NodeReader& node) {
  const Value x = node.Input(0);
  const Granularity granularity = GRANARY_TRY(ReadGranularity(node));
  const Rounding rounding = {.saturates = node.Flag("saturate", true)};
  const std::optional<Value> given = node.OptionalInput(2);
  const DType dtype =
      GRANARY_TRY(TypeAttribute(node, "output_dtype", given ? given->dtype : DType::kU8));
  if (given && given->dtype != dtype) {
    return Fail("output_dtype is {}, but the zero point is {}", Name(dtype), Name(given->dtype));
  }
  const Value scale = GRANARY_TRY(BroadcastParameter(node.Input(1), x, granularity));
  // Dividing by a power of two is exact, and its type could not hold `x`.
  const DType precision = GRANARY_TRY(
      TypeAttribute(node, "precision", scale.dtype == DType::kF8E8M0 ? DType::kF32 : scale.dtype));
  if (precision != DType::kF32 && !IsShortFloat(precision)) {
    return Fail("dividing in {} is not supported", Name(precision));
  }
  const Result<Value> steps =
      InPrecision(InPrecision(x, precision) / InPrecision(scale, precision), precision);
  const Result<Value> zero_point =
      given ? BroadcastParameter(*given, x, granularity) : Number(node.builder, dtype, 0);
  if (!IsEncodedFloat(dtype)) return Quantize(steps, zero_point);
  return Encode(given ? steps + Cast(zero_point, DType::kF32) : steps, dtype, rounding);
}

Result<Value> ImportDequantizeLinear(NodeReader& node) {
  const Value x = node.Input(0);
  const Value scale = node.Input(1);
  const Granularity granularity = GRANARY_TRY(ReadGranularity(node));
  const DType dtype = GRANARY_TRY(TypeAttribute(node, "output_dtype", scale.dtype));
  if (!(IsInteger(x.dtype) || IsEncoded(x.dtype)) || !IsFloat(dtype)) {
    return Fail("cannot dequantise {} to {}", Name(x.dtype), Name(dtype));
  }
  const std::optional<Value> zero_point = node.OptionalInput(2);
  const auto [axis, block] = granularity;
  if (block == 0) return Cast(DequantizeByAxis(x, scale, zero_point, axis), dtype);
  BlockQuantization blocks = {axis, block, GRANARY_TRY(PerBlock(scale, x, granularity))};
  if (zero_point) {
    GRANARY_TRY(CheckZeroPoint(x, *zero_point));
    blocks.zero_points = zero_point;
  }
  return Cast(Dequantize(x, blocks), dtype);
}

OperatorFamily QuantizeLinearOperators() { return {"Quantisation", kOperators}; }

}  // namespace granary::onnx_import
