// Operators from quantised tensors to quantised tensors, which static quantisation writes. Products
// sum integers exactly. The others dequantise, compute in f32, and quantise their result.
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/microsoft/microsoft.h"
#include "compiler/onnx/microsoft/operands.h"
#include "compiler/onnx/operators/activation.h"
#include "compiler/onnx/operators/conv_pool.h"
#include "compiler/onnx/operators/quantize_linear.h"
#include "compiler/onnx/operators/quantized.h"
#include "compiler/onnx/operators/sliding_window.h"

namespace granary::onnx_import {
namespace {

// Dequantises the input `index`, which its scale and its zero point follow.
Result<Value> RealInput(NodeReader& node, size_t index) {
  return DequantizeWith(node, RequiredInput(node, index), index + 1, index + 2);
}

// Quantises `y` with the scale at `index` and the zero point after it. Without a zero point, the
// result has the type of the first input.
Result<Value> QuantizeResult(NodeReader& node, const Result<Value>& y, size_t index) {
  const Value real = GRANARY_TRY(y);
  const std::optional<Value> zero_point = node.OptionalInput(index + 1);
  return Quantize(
      real / PerTensor(GRANARY_TRY(RequiredInput(node, index)), real),
      zero_point ? PerTensor(*zero_point, real) : Number(node.builder, node.Input(0).dtype, 0));
}

// Builds an operator with one quantised input, whose float counterpart is `function`.
Result<Value> Unary(NodeReader& node, const auto& function) {
  return QuantizeResult(node, function(GRANARY_TRY(RealInput(node, 0))), 3);
}

// Applies `function`, which wants its channels first, to an image that may have them last.
Result<Value> InLayout(bool is_channels_last, const Value& x, const auto& function) {
  return is_channels_last ? ChannelsLast(function(GRANARY_TRY(ChannelsFirst(x)))) : function(x);
}

template <Op kOp>
Result<Value> ImportBinary(NodeReader& node) {
  return QuantizeResult(node, Apply(kOp, {RealInput(node, 0), RealInput(node, 3)}), 6);
}

Result<Value> ImportWhere(NodeReader& node) {
  return QuantizeResult(
      node, Apply(Op::kSelect, {node.Input(0), RealInput(node, 1), RealInput(node, 4)}), 7);
}

Result<Value> ImportConcat(NodeReader& node) {
  const int64_t given = GRANARY_TRY(node.RequiredAttribute<int64_t>("axis"));
  const int64_t axis = GRANARY_TRY(ResolveAxis(given, node.Input(2).rank()));
  const size_t count = GRANARY_TRY(node.AllInputs()).size();
  if (count % 3 != 2) return Fail("each tensor needs a scale and a zero point");
  std::vector<Operand> parts;
  for (size_t index = 2; index < count; index += 3) {
    parts.emplace_back(QuantizeResult(node, RealInput(node, index), 0));
  }
  return Apply(Op::kConcat, parts, {.axis = axis});
}

Result<Value> ImportLeakyRelu(NodeReader& node) {
  return Unary(node, [&](const Value& x) { return LeakyRelu(x, node.Float("alpha", 0.01F)); });
}

Result<Value> ImportSigmoid(NodeReader& node) {
  return Unary(node, [](const Value& x) { return Apply(Op::kSigmoid, {x}); });
}

Result<Value> ImportSoftmax(NodeReader& node) {
  const int64_t opset = GRANARY_TRY(node.RequiredAttribute<int64_t>("opset"));
  const int64_t axis = GRANARY_TRY(node.Axis(-1, node.Input(0).rank()));
  return Unary(node, [&](const Value& x) {
    Shape rows = x.shape;
    if (opset < 13) {  // Softmax then normalised the axis together with all that follow it.
      rows[axis] = ElementCount(std::span(x.shape).subspan(axis));
      rows.resize(axis + 1);
    }
    return Reshape(Apply(Op::kSoftmax, {Reshape(x, rows)}, {.axis = axis}), x.shape);
  });
}

Result<Value> ImportAveragePool(NodeReader& node) {
  return Unary(node, [&](const Value& x) {
    return InLayout(node.Flag("channels_last"), x,
                    [&](const Value& image) { return AveragePool(node, image); });
  });
}

Result<Value> ImportGlobalAveragePool(NodeReader& node) {
  const int64_t first = node.Flag("channels_last") ? 1 : 2;
  return Unary(node,
               [&](const Value& x) { return Mean(x, AxisRange(first, first + x.rank() - 2)); });
}

Result<Value> ImportNhwcMaxPool(NodeReader& node) {
  return InLayout(true, node.Input(0), [&](const Value& image) { return MaxPool(node, image); });
}

Result<Value> ImportConv(NodeReader& node) {
  return InLayout(node.Flag("channels_last"), node.Input(0),
                  [&](const Value& image) { return QLinearConv(node, image); });
}

Result<Value> ImportGemm(NodeReader& node) {
  enum Input : uint8_t {
    kA,
    kAScale,
    kAZeroPoint,
    kB,
    kBScale,
    kBZeroPoint,
    kC,
    kYScale,
    kYZeroPoint
  };
  const auto matrix = [&](size_t index, std::string_view flag) -> Result<Value> {
    const Result<Value> input = OfRank(node.Input(index), 2, "a factor");
    return node.Flag(flag) ? Transpose(input, {1, 0}) : input;
  };
  const Factor a =
      GRANARY_TRY(MakeFactor(matrix(kA, "transA"), node.Input(kAZeroPoint), PerTensor));
  const Factor b = GRANARY_TRY(
      MakeFactor(matrix(kB, "transB"), node.OptionalInput(kBZeroPoint), PerTensorOrColumn));
  Value sums = GRANARY_TRY(MultiplyFactors(a, b));
  if (const std::optional<Value> bias = node.OptionalInput(kC)) {
    sums = GRANARY_TRY(sums + WithContext("C", BroadcastableTo(*bias, sums.shape)));
  }
  const Result<Value> scale = node.Float("alpha", 1) * PerTensor(node.Input(kAScale), a.bytes) *
                              PerTensorOrColumn(node.Input(kBScale), b.bytes);
  const std::optional<Value> output_scale = node.OptionalInput(kYScale);
  const std::optional<Value> zero_point = node.OptionalInput(kYZeroPoint);
  if (output_scale && zero_point) return Requantize(sums, scale, *output_scale, *zero_point);
  if (output_scale || zero_point)
    return Fail("y_scale and y_zero_point are supported only together");
  return Cast(sums, DType::kF32) * scale;
}

constexpr auto kOperators = std::to_array<Operator>({
    {"DequantizeLinear", 1, 2, ImportDequantizeLinear, "", ShortFloats::kKept},
    {"NhwcMaxPool", 1, 1, ImportNhwcMaxPool, kCeilMode},
    {"QGemm", 1, 5, ImportGemm},
    {"QLinearAdd", 1, 2, ImportBinary<Op::kAdd>},
    {"QLinearAveragePool", 1, 2, ImportAveragePool, kCeilMode},
    {"QLinearConcat", 1, 5, ImportConcat},
    {"QLinearConv", 1, 8, ImportConv, "the window has fixed extents"},
    {"QLinearGlobalAveragePool", 1, 5, ImportGlobalAveragePool},
    {"QLinearLeakyRelu", 1, 2, ImportLeakyRelu},
    {"QLinearMul", 1, 2, ImportBinary<Op::kMul>},
    {"QLinearSigmoid", 1, 2, ImportSigmoid},
    {"QLinearSoftmax", 1, 2, ImportSoftmax},
    {"QLinearWhere", 1, 9, ImportWhere},
    {"QuantizeLinear", 1, 2, ImportQuantizeLinear, "", ShortFloats::kKept},
});

}  // namespace

OperatorFamily QLinearOperators() { return {"Static quantisation", kOperators, kMicrosoftDomain}; }

}  // namespace granary::onnx_import
