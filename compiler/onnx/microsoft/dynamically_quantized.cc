// Operators with 8-bit weights and float results, which dynamic quantisation writes. Their
// activations are quantised in each run, over the range that they have then.
#include <array>
#include <cstdint>
#include <optional>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/onnx/microsoft/microsoft.h"
#include "compiler/onnx/microsoft/quantized_inputs.h"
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

Result<Value> WithBias(const Result<Value>& product, const std::optional<Value>& bias) {
  if (!product || !bias) return product;
  const Expr columns = product->rank() == 0 ? 1 : product->shape.back();
  return product + WithContext("bias", EnsureShape(*bias, {columns}));
}

Result<Value> ImportDynamicQuantizeMatMul(NodeReader& node) {
  const Result<Factor> weights =
      MakeFactor(node.Input(1), node.OptionalInput(3), PerTensorOrColumn);
  return WithBias(DynamicProduct(node.Input(0), weights, node.Input(2)), node.OptionalInput(4));
}

Result<Value> ImportMatMulIntegerToFloat(NodeReader& node) {
  const Result<Factor> left = MakeFactor(node.Input(0), node.OptionalInput(4), PerTensorOrRow);
  const Result<Factor> right = MakeFactor(node.Input(1), node.OptionalInput(5), PerTensorOrColumn);
  return WithBias(RealProduct(left, right, node.Input(2) * node.Input(3)), node.OptionalInput(6));
}

// The weights are the transpose of an LSTM's. Their scales and zero points, which start at the
// input `parameters`, are one for each direction or one for each of its columns.
Result<RecurrentWeights> ReadLstmWeights(NodeReader& node, size_t index, size_t parameters) {
  const Value bytes = node.Input(index);
  if (bytes.rank() != 3) return Fail("input {} has rank {} instead of 3", index, bytes.rank());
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

constexpr auto kOperators = std::to_array<Operator>({
    {"DynamicQuantizeLSTM", 1, 3, ImportDynamicQuantizeLstm},
    {"DynamicQuantizeMatMul", 1, 3, ImportDynamicQuantizeMatMul},
    {"MatMulIntegerToFloat", 1, 4, ImportMatMulIntegerToFloat},
});

}  // namespace

OperatorFamily DynamicallyQuantizedOperators() {
  return {"Dynamic quantisation", kOperators, kMicrosoftDomain};
}

}  // namespace granary::onnx_import
