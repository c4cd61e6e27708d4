// Quantised tensors and their products. Scales and zero points are weights like any other: nothing
// here reads their values.
#include <array>
#include <optional>
#include <string_view>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/matrix.h"
#include "compiler/onnx/operators/operators.h"
#include "compiler/onnx/operators/sliding_window.h"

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

// Reshapes a per-tensor or per-axis scale or zero point, so that it broadcasts against `x`.
Result<Value> PerTensorOrAxis(const Value& parameter, const Value& x, int64_t axis) {
  if (HasOneElement(parameter)) return Reshape(parameter, {});
  axis = GRANARY_TRY(ResolveAxis(axis, x.rank()));
  return AlongAxis(EnsureShape(parameter, {x.shape[axis]}), axis, x.rank());
}

// Does the same for QuantizeLinear and DequantizeLinear, whose parameters may also be per block.
Result<Value> BroadcastParameter(NodeReader& node, const Value& parameter) {
  const Value x = node.Input(0);
  const int64_t block = node.Int("block_size", 0);
  if (block < 0 || block > kMaxElements) return Fail("block_size cannot be {}", block);
  const int64_t given_axis = node.Int("axis", 1);
  if (block == 0 || HasOneElement(parameter)) return PerTensorOrAxis(parameter, x, given_axis);

  const int64_t axis = GRANARY_TRY(ResolveAxis(given_axis, x.rank()));
  Shape blocks = x.shape;
  blocks[axis] = CeilDiv(x.shape[axis], block);
  const Result<Value> block_of = Iota(node.builder, x.shape[axis]) / static_cast<double>(block);
  return Apply(Op::kGather, {EnsureShape(parameter, blocks), block_of}, {.axis = axis});
}

// Rounds `steps`, an f32, and adds the zero point. The cast saturates.
Result<Value> Quantize(const Result<Value>& steps, const Result<Value>& zero_point) {
  const DType dtype = GRANARY_TRY(zero_point).dtype;
  if (!IsInteger(dtype) || ByteSize(dtype) > 2) return Fail("cannot quantise to {}", Name(dtype));
  return Cast(Apply(Op::kRound, {steps}) + Cast(zero_point, DType::kF32), dtype);
}

Status CheckZeroPoint(const Value& x, const Value& zero_point) {
  if (zero_point.dtype == x.dtype) return {};
  return Fail("the zero point of {} cannot be {}", Name(x.dtype), Name(zero_point.dtype));
}

// Returns x - zero_point as f32, which is exact for 16 bits or fewer. Unlike integer arithmetic,
// this can be applied to weights as the weights file is written, so they are stored packed.
Result<Value> Center(const Value& x, const Result<Value>& zero_point) {
  GRANARY_TRY(CheckZeroPoint(x, GRANARY_TRY(zero_point)));
  return Cast(x, DType::kF32) - Cast(zero_point, DType::kF32);
}

Result<Value> ImportQuantizeLinear(NodeReader& node) {
  node.Flag("saturate");  // It affects only 8-bit floats.
  const std::optional<Value> zero_point = node.OptionalInput(2);
  const DType dtype =
      GRANARY_TRY(TypeAttribute(node, "output_dtype", zero_point ? zero_point->dtype : DType::kU8));
  if (zero_point && zero_point->dtype != dtype) {
    return Fail("output_dtype is {}, but the zero point is {}", Name(dtype),
                Name(zero_point->dtype));
  }
  const Value scale = GRANARY_TRY(BroadcastParameter(node, node.Input(1)));
  const DType precision = GRANARY_TRY(TypeAttribute(node, "precision", scale.dtype));
  if (precision != DType::kF32 && !IsShortFloat(precision)) {
    return Fail("dividing in {} is not supported", Name(precision));
  }
  const Result<Value> steps = InPrecision(node.Input(0), precision) / InPrecision(scale, precision);
  return Quantize(InPrecision(steps, precision), zero_point ? BroadcastParameter(node, *zero_point)
                                                            : Number(node.builder, dtype, 0));
}

Result<Value> ImportDynamicQuantizeLinear(NodeReader& node) {
  constexpr double kSteps = 255;
  const Value x = node.Input(0);
  if (x.dtype != DType::kF32) return Fail("the input is {} instead of f32", Name(x.dtype));
  const Ints axes = AxisRange(0, x.rank());
  const Result<Value> least = Apply(Op::kMin, {Reshape(Reduce(Op::kReduceMin, x, axes), {}), 0.0});
  const Result<Value> most = Apply(Op::kMax, {Reshape(Reduce(Op::kReduceMax, x, axes), {}), 0.0});
  const Result<Value> step = (most - least) / kSteps;
  // An input of all zeros has no range, and ONNX gives it a scale of 1.
  const Result<Value> scale = Apply(Op::kSelect, {Apply(Op::kEqual, {step, 0.0}), 1.0, step});
  const Result<Value> zero_point =
      Quantize(0.0 - (least / scale), Number(node.builder, DType::kU8, 0));
  node.SetOutput(1, GRANARY_TRY(scale));
  node.SetOutput(2, GRANARY_TRY(zero_point));
  return Quantize(x / scale, zero_point);
}

Result<Value> ImportDequantizeLinear(NodeReader& node) {
  const Value x = node.Input(0);
  const Value scale = GRANARY_TRY(BroadcastParameter(node, node.Input(1)));
  const DType dtype = GRANARY_TRY(TypeAttribute(node, "output_dtype", scale.dtype));
  if (!IsInteger(x.dtype) || !IsFloat(dtype)) {
    return Fail("cannot dequantise {} to {}", Name(x.dtype), Name(dtype));
  }
  const std::optional<Value> zero_point = node.OptionalInput(2);
  const Result<Value> steps =
      zero_point ? Center(x, BroadcastParameter(node, *zero_point)) : Cast(x, DType::kF32);
  return Cast(steps * Cast(scale, DType::kF32), dtype);
}

// Reshapes a factor's scale or zero point so that it broadcasts against the factor.
using Granularity = Result<Value> (*)(const Value& parameter, const Value& factor);

Result<Value> PerTensor(const Value& parameter, const Value& /*factor*/) {
  if (!HasOneElement(parameter)) return Fail("this scale or zero point must have one element");
  return Reshape(parameter, {});
}

Result<Value> PerFilter(const Value& parameter, const Value& filter) {
  return PerTensorOrAxis(parameter, filter, 0);
}

// `kKept` is -2 for the rows of a left factor, and -1 for the columns of a right one.
template <int64_t kKept>
Result<Value> PerLine(const Value& parameter, const Value& matrix) {
  if (matrix.rank() < 2) return PerTensor(parameter, matrix);
  if (parameter.rank() < 2) return PerTensorOrAxis(parameter, matrix, kKept);
  Shape lines = matrix.shape;
  lines.end()[-3 - kKept] = 1;
  return BroadcastableTo(parameter, lines);
}

// One quantised operand of a matrix product or a convolution.
struct Factor {
  Value bytes;
  std::optional<Value> zero_point;  // It is i32, and broadcasts against `bytes`.
};

Result<Factor> ReadFactor(NodeReader& node, size_t index, size_t zero_point_index,
                          Granularity granularity) {
  const Value x = node.Input(index);
  if (x.dtype != DType::kI8 && x.dtype != DType::kU8) {
    return Fail("input {} is {} instead of an 8-bit integer", index, Name(x.dtype));
  }
  const std::optional<Value> zero_point = node.OptionalInput(zero_point_index);
  if (!zero_point) return Factor{x, std::nullopt};
  GRANARY_TRY(CheckZeroPoint(x, *zero_point));
  return Factor{x, GRANARY_TRY(Cast(granularity(*zero_point, x), DType::kI32))};
}

// Returns the factor minus its zero point, as i32.
Result<Value> Centered(const Result<Factor>& factor) {
  const auto [bytes, zero_point] = GRANARY_TRY(factor);
  return Cast(zero_point ? Cast(bytes, DType::kF32) - Cast(*zero_point, DType::kF32) : bytes,
              DType::kI32);
}

// Converts between i8 and u8, shifting the zero point by 128 so that the values stay the same.
Result<Factor> WithOtherSign(const Factor& factor) {
  const bool is_signed = IsSigned(factor.bytes.dtype);
  const Value shift =
      GRANARY_TRY(Number(*factor.bytes.builder, DType::kI32, is_signed ? 128 : -128));
  const Result<Value> shifted = Cast(factor.bytes, DType::kI32) + shift;
  return Factor{GRANARY_TRY(Cast(shifted, is_signed ? DType::kU8 : DType::kI8)),
                GRANARY_TRY(factor.zero_point ? *factor.zero_point + shift : shift)};
}

// The bytes are multiplied directly, as u8 by i8, for which CPUs have an instruction. The zero
// points are corrected for afterwards: (a - p)(b - q) = ab - pb - (a - p)q.
Result<Value> MultiplyFactors(Factor left, const Factor& right) {
  if (left.bytes.dtype == right.bytes.dtype) left = GRANARY_TRY(WithOtherSign(left));
  return MatMul(left.bytes, right.bytes, [&](const Value& a, const Value& b) {
    Result<Value> sums = Apply(Op::kMatMul, {a, b});
    Result<Value> centered = Cast(a, DType::kI32);
    if (const std::optional<Value>& p = left.zero_point) {
      sums = sums - *p * Reduce(Op::kReduceSum, Cast(b, DType::kI32), {b.rank() - 2});
      centered = centered - *p;
    }
    const std::optional<Value>& q = right.zero_point;
    return q ? sums - Reduce(Op::kReduceSum, centered, {a.rank() - 1}) * *q : sums;
  });
}

// The inputs with which QLinearMatMul and QLinearConv both start.
enum QLinearInputs : uint8_t {
  kLeft,
  kLeftScale,
  kLeftZeroPoint,
  kRight,
  kRightScale,
  kRightZeroPoint,
  kOutputScale,
  kOutputZeroPoint,
  kBias,
};

// `scale` is the product of the factors' scales.
Result<Value> Requantize(NodeReader& node, const Value& sums, const Result<Value>& scale) {
  const Result<Value> factor = scale / PerTensor(node.Input(kOutputScale), sums);
  return Quantize(Cast(sums, DType::kF32) * BroadcastableTo(factor, sums.shape),
                  PerTensor(node.Input(kOutputZeroPoint), sums));
}

Result<Value> ImportMatMulInteger(NodeReader& node) {
  const Factor left = GRANARY_TRY(ReadFactor(node, 0, 2, PerLine<-2>));
  return MultiplyFactors(left, GRANARY_TRY(ReadFactor(node, 1, 3, PerLine<-1>)));
}

Result<Value> ImportQLinearMatMul(NodeReader& node) {
  const Factor left = GRANARY_TRY(ReadFactor(node, kLeft, kLeftZeroPoint, PerLine<-2>));
  const Factor right = GRANARY_TRY(ReadFactor(node, kRight, kRightZeroPoint, PerLine<-1>));
  Value scale = GRANARY_TRY(PerLine<-2>(node.Input(kLeftScale), left.bytes) *
                            PerLine<-1>(node.Input(kRightScale), right.bytes));
  // Where a factor is a vector, the product lacks that factor's row or column axis.
  if (scale.rank() >= 2 && left.bytes.rank() == 1)
    scale = GRANARY_TRY(RemoveAxes(scale, {scale.rank() - 2}));
  if (scale.rank() >= 2 && right.bytes.rank() == 1)
    scale = GRANARY_TRY(RemoveAxes(scale, {scale.rank() - 1}));
  return Requantize(node, GRANARY_TRY(MultiplyFactors(left, right)), scale);
}

Result<Value> ImportConvInteger(NodeReader& node) {
  const Value x = GRANARY_TRY(Centered(ReadFactor(node, 0, 2, PerTensor)));
  return Convolve(node, x, GRANARY_TRY(Centered(ReadFactor(node, 1, 3, PerFilter))), std::nullopt);
}

Result<Value> ImportQLinearConv(NodeReader& node) {
  const Value x = GRANARY_TRY(Centered(ReadFactor(node, kLeft, kLeftZeroPoint, PerTensor)));
  const Value filter = GRANARY_TRY(Centered(ReadFactor(node, kRight, kRightZeroPoint, PerFilter)));
  const Value sums = GRANARY_TRY(Convolve(node, x, filter, node.OptionalInput(kBias)));
  return Requantize(
      node, sums,
      PerTensor(node.Input(kLeftScale), x) * PerTensorOrAxis(node.Input(kRightScale), sums, 1));
}

constexpr std::string_view kWholeBytes = "no 8-bit floats, or types smaller than a byte";

constexpr auto kOperators = std::to_array<Operator>({
    {"ConvInteger", 10, 2, ImportConvInteger},
    {"DequantizeLinear", 10, 2, ImportDequantizeLinear, kWholeBytes, ShortFloats::kKept},
    {"DynamicQuantizeLinear", 11, 1, ImportDynamicQuantizeLinear},
    {"MatMulInteger", 10, 2, ImportMatMulInteger},
    {"QLinearConv", 10, 8, ImportQLinearConv},
    {"QLinearMatMul", 10, 8, ImportQLinearMatMul, "no 8-bit floats; one scale for the output"},
    {"QuantizeLinear", 10, 2, ImportQuantizeLinear, kWholeBytes, ShortFloats::kKept},
});

}  // namespace

OperatorFamily QuantizedOperators() { return {"Quantisation", kOperators}; }

}  // namespace granary::onnx_import
