// Scales and zero points are weights like any other: nothing here reads their values.
#include "compiler/onnx/operators/quantized.h"

#include <array>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/matrix.h"
#include "compiler/onnx/operators/operators.h"
#include "compiler/onnx/operators/quantize_linear.h"
#include "compiler/onnx/operators/sliding_window.h"

namespace granary::onnx_import {
namespace {

Result<Value> PerFilter(const Value& parameter, const Value& filter) {
  return PerTensorOrAxis(parameter, filter, 0);
}

// `kept` is -2 for the rows of a left factor, and -1 for the columns of a right one.
Result<Value> PerLine(const Value& parameter, const Value& matrix, int64_t kept) {
  if (matrix.rank() < 2) return PerTensor(parameter, matrix);
  if (parameter.rank() < 2) return PerTensorOrAxis(parameter, matrix, kept);
  Shape lines = matrix.shape;
  lines.end()[-3 - kept] = 1;
  return BroadcastableTo(parameter, lines);
}

Result<Factor> ReadFactor(NodeReader& node, size_t index, size_t zero_point_index,
                          Granularity granularity) {
  return MakeFactor(node.Input(index), node.OptionalInput(zero_point_index), granularity);
}

// Returns the factor minus its zero point, as i16.
Result<Value> Centered(const Result<Factor>& factor) {
  const auto [bytes, zero_point] = GRANARY_TRY(factor);
  return Apply(Op::kCenter, {bytes, zero_point ? Operand(*zero_point) : Operand(0.0)});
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

Result<Value> ImportMatMulInteger(NodeReader& node) {
  const Result<Factor> left = ReadFactor(node, 0, 2, PerTensorOrRow);
  return MultiplyFactors(left, ReadFactor(node, 1, 3, PerTensorOrColumn));
}

Result<Value> ImportQLinearMatMul(NodeReader& node) {
  const Factor left = GRANARY_TRY(ReadFactor(node, kLeft, kLeftZeroPoint, PerTensorOrRow));
  const Factor right = GRANARY_TRY(ReadFactor(node, kRight, kRightZeroPoint, PerTensorOrColumn));
  Value scale = GRANARY_TRY(PerTensorOrRow(node.Input(kLeftScale), left.bytes) *
                            PerTensorOrColumn(node.Input(kRightScale), right.bytes));
  // Where a factor is a vector, the product lacks that factor's row or column axis.
  if (scale.rank() >= 2 && left.bytes.rank() == 1)
    scale = GRANARY_TRY(RemoveAxes(scale, {scale.rank() - 2}));
  if (scale.rank() >= 2 && right.bytes.rank() == 1)
    scale = GRANARY_TRY(RemoveAxes(scale, {scale.rank() - 1}));
  return Requantize(GRANARY_TRY(MultiplyFactors(left, right)), scale, node.Input(kOutputScale),
                    node.Input(kOutputZeroPoint));
}

Result<Value> ImportConvInteger(NodeReader& node) {
  const Value x = GRANARY_TRY(Centered(ReadFactor(node, 0, 2, PerTensor)));
  return Convolve(node, x, GRANARY_TRY(Centered(ReadFactor(node, 1, 3, PerFilter))), std::nullopt);
}

Result<Value> ImportQLinearConv(NodeReader& node) { return QLinearConv(node, node.Input(kLeft)); }

constexpr auto kOperators = std::to_array<Operator>({
    {"ConvInteger", 10, 2, ImportConvInteger},
    {"MatMulInteger", 10, 2, ImportMatMulInteger},
    {"QLinearConv", 10, 8, ImportQLinearConv},
    {"QLinearMatMul", 10, 8, ImportQLinearMatMul, "no 8-bit floats; one scale for the output"},
});

}  // namespace

Result<Value> PerTensorOrRow(const Value& parameter, const Value& matrix) {
  return PerLine(parameter, matrix, -2);
}

Result<Value> PerTensorOrColumn(const Value& parameter, const Value& matrix) {
  return PerLine(parameter, matrix, -1);
}

Result<Factor> MakeFactor(const Result<Value>& bytes, const std::optional<Value>& zero_point,
                          Granularity granularity) {
  const Value x = GRANARY_TRY(bytes);
  if (x.dtype != DType::kI8 && x.dtype != DType::kU8) {
    return Fail("a factor of {} is not supported, only an 8-bit integer", Name(x.dtype));
  }
  if (!zero_point) return Factor{x, std::nullopt};
  GRANARY_TRY(CheckZeroPoint(x, *zero_point));
  return Factor{x, GRANARY_TRY(granularity(*zero_point, x))};
}

Result<Value> MultiplyFactors(const Result<Factor>& left, const Result<Factor>& right) {
  const Value centered = GRANARY_TRY(Centered(left));
  return MatMul(centered, GRANARY_TRY(Centered(right)),
                [](const Value& a, const Value& b) { return Apply(Op::kMatMul, {a, b}); });
}

Result<Value> Requantize(const Value& sums, const Result<Value>& scale, const Value& output_scale,
                         const Value& output_zero_point) {
  const Result<Value> factor = scale / PerTensor(output_scale, sums);
  return Quantize(Cast(sums, DType::kF32) * BroadcastableTo(factor, sums.shape),
                  PerTensor(output_zero_point, sums));
}

Result<Value> QLinearConv(NodeReader& node, const Value& x) {
  const Value image = GRANARY_TRY(Centered(MakeFactor(x, node.Input(kLeftZeroPoint), PerTensor)));
  const Value filter = GRANARY_TRY(Centered(ReadFactor(node, kRight, kRightZeroPoint, PerFilter)));
  const Value sums = GRANARY_TRY(Convolve(node, image, filter, node.OptionalInput(kBias)));
  const Result<Value> scale =
      PerTensor(node.Input(kLeftScale), x) * PerTensorOrAxis(node.Input(kRightScale), sums, 1);
  return Requantize(sums, scale, node.Input(kOutputScale), node.Input(kOutputZeroPoint));
}

OperatorFamily QuantizedOperators() { return {"Quantised products", kOperators}; }

}  // namespace granary::onnx_import
