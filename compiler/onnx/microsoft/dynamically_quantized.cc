// Operators with 8-bit weights and float results, which dynamic quantisation writes. Their
// activations are quantised in each run, over the range that they have then.
#include <array>
#include <cstdint>
#include <optional>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/onnx/microsoft/attention.h"
#include "compiler/onnx/microsoft/embedding.h"
#include "compiler/onnx/microsoft/microsoft.h"
#include "compiler/onnx/microsoft/operands.h"
#include "compiler/onnx/operators/quantize_linear.h"
#include "compiler/onnx/operators/quantized.h"
#include "compiler/onnx/operators/recurrent.h"

namespace granary::onnx_import {
namespace {

// Returns the product as f32. `scale` is that of both factors, and broadcasts against the product.
Result<Value> RealProduct(const Result<Factor>& left, const Result<Factor>& right,
                          const Result<Value>& scale) {
  const Value sums = GRANARY_TRY(Cast(MultiplyFactors(left, right), DType::kF32));
  return sums * WithContext("the scales", BroadcastableTo(scale, sums.shape));
}

// Quantises `x`, and multiplies it by weights whose scale is `scale`.
Result<Value> DynamicProduct(const Value& x, const Result<Factor>& weights,
                             const Result<Value>& scale) {
  const DynamicallyQuantized left = GRANARY_TRY(QuantizeDynamically(x));
  return RealProduct(MakeFactor(left.bytes, left.zero_point, PerTensor), weights,
                     left.scale * scale);
}

Result<Value> ImportDynamicQuantizeMatMul(NodeReader& node) {
  const Result<Factor> weights =
      MakeFactor(node.Input(1), node.OptionalInput(3), PerTensorOrColumn);
  return AddBias(DynamicProduct(node.Input(0), weights, node.Input(2)), node, 4);
}

Result<Value> ImportMatMulIntegerToFloat(NodeReader& node) {
  const Result<Factor> left = MakeFactor(node.Input(0), node.OptionalInput(4), PerTensorOrRow);
  const Result<Factor> right = MakeFactor(node.Input(1), node.OptionalInput(5), PerTensorOrColumn);
  return AddBias(RealProduct(left, right, node.Input(2) * node.Input(3)), node, 6);
}

// The weights are the transpose of an LSTM's. Their scales and zero points, which start at the
// input `parameters`, are one for each direction or one for each of its columns.
Result<RecurrentWeights> ReadLstmWeights(NodeReader& node, size_t index, size_t parameters) {
  const Value bytes = GRANARY_TRY(OfRank(node.Input(index), 3, "W or R"));
  const auto read = [&](size_t parameter) -> Result<Value> {
    const Value given = GRANARY_TRY(RequiredInput(node, parameter));
    return EnsureShape(
        given, given.rank() == 1 ? Shape{bytes.shape[0]} : Shape{bytes.shape[0], bytes.shape[2]});
  };
  const Value scales = GRANARY_TRY(read(parameters));
  const Value zero_points = GRANARY_TRY(read(parameters + 1));
  const auto multiply = [=](const Value& x, const Value& matrix,
                            int64_t direction) -> Result<Value> {
    const auto own = [&](const Value& all) {
      return RemoveAxes(SliceAxis(all, 0, direction, 1), {0});
    };
    const Result<Factor> weights =
        MakeFactor(matrix, GRANARY_TRY(own(zero_points)), PerTensorOrColumn);
    return DynamicProduct(x, weights, own(scales));
  };
  return RecurrentWeights{GRANARY_TRY(Transpose(bytes, {0, 2, 1})), multiply};
}

Result<Value> ImportDynamicQuantizeLstm(NodeReader& node) {
  const RecurrentWeights w = GRANARY_TRY(ReadLstmWeights(node, 1, 8));
  return Lstm(node, w, GRANARY_TRY(ReadLstmWeights(node, 2, 10)));
}

Result<Value> ImportQAttention(NodeReader& node) {
  enum Input : uint8_t {
    kX,
    kWeights,
    kBias,
    kXScale,
    kWeightScale,
    kMask,
    kXZeroPoint,
    kWeightZeroPoint,
    kPast
  };
  const Value x = node.Input(kX);
  const Value weights = GRANARY_TRY(OfRank(node.Input(kWeights), 2, "weight"));
  const Result<Factor> left = MakeFactor(x, node.OptionalInput(kXZeroPoint), PerTensor);
  const Result<Factor> right =
      MakeFactor(weights, node.OptionalInput(kWeightZeroPoint), PerTensorOrColumn);
  const Result<Value> scale =
      PerTensor(node.Input(kXScale), x) * PerTensorOrColumn(node.Input(kWeightScale), weights);
  return AttendToProjections(node, AddBias(RealProduct(left, right, scale), node, kBias),
                             {node.OptionalInput(kMask), node.OptionalInput(kPast)});
}

// The scales and the zero points are in the order of the five inputs that they belong to.
Result<Value> ImportQEmbedLayerNormalization(NodeReader& node) {
  enum Input : uint8_t { kTables = 2, kScales = 8, kZeroPoints = 13 };
  const auto decode = [&](size_t index, const Value& bytes) {
    return DequantizeWith(node, bytes, index - kTables + kScales, index - kTables + kZeroPoints);
  };
  return GRANARY_TRY(EmbedTokens(node, std::nullopt, decode)).normalized;
}

constexpr auto kOperators = std::to_array<Operator>({
    {"DynamicQuantizeLSTM", 1, 3, ImportDynamicQuantizeLstm},
    {"DynamicQuantizeMatMul", 1, 3, ImportDynamicQuantizeMatMul},
    {"MatMulIntegerToFloat", 1, 4, ImportMatMulIntegerToFloat},
    {"QAttention", 1, 5, ImportQAttention, "no do_rotary or past_present_share_buffer"},
    {"QEmbedLayerNormalization", 1, 1, ImportQEmbedLayerNormalization},
});

}  // namespace

OperatorFamily DynamicallyQuantizedOperators() {
  return {"Dynamic quantisation", kOperators, kMicrosoftDomain};
}

}  // namespace granary::onnx_import
