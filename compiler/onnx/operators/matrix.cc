#include "compiler/onnx/operators/matrix.h"

#include <array>
#include <optional>
#include <utility>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"

namespace granary::onnx_import {

Result<Value> MatMul(const Value& a, const Value& b) {
  if (a.dtype != b.dtype) return Fail("cannot mix {} and {}", Name(a.dtype), Name(b.dtype));
  return MatMul(a, b, [](const Value& left, const Value& right) {
    return Cast(Apply(Op::kMatMul, {left, right}), left.dtype);
  });
}

Result<Value> MatMul(const Value& a, const Value& b,
                     const std::function<Result<Value>(const Value&, const Value&)>& multiply) {
  const Value left = GRANARY_TRY(a.rank() == 1 ? InsertAxes(a, {0}) : a);
  const Value right = GRANARY_TRY(b.rank() == 1 ? InsertAxes(b, {1}) : b);
  const Value product = GRANARY_TRY(multiply(left, right));
  Ints added;
  if (a.rank() == 1) added.push_back(product.rank() - 2);
  if (b.rank() == 1) added.push_back(product.rank() - 1);
  return RemoveAxes(product, added);
}

Result<Value> Scale(const Result<Value>& x, double factor) { return factor == 1 ? x : x * factor; }

Result<Value> Gemm(NodeReader& node, bool broadcasts) {
  const auto matrix = [&](size_t index, std::string_view flag) -> Result<Value> {
    Value input = node.Input(index);
    const bool takes_any_rank = index == 0 && node.opset >= 29;
    if (takes_any_rank ? input.rank() == 0 : input.rank() != 2)
      return Mismatch("input {} has rank {} instead of 2", index, input.rank());
    if (!node.Flag(flag) || input.rank() == 1) return input;
    Ints axes = AxisRange(0, input.rank());
    std::swap(axes[input.rank() - 2], axes.back());
    return Transpose(input, axes);
  };
  const Value a = GRANARY_TRY(matrix(0, "transA"));
  const Value b = GRANARY_TRY(matrix(1, "transB"));
  Value product = GRANARY_TRY(Scale(MatMul(a, b), node.Float("alpha", 1)));
  const double beta = node.Float("beta", 1);
  const std::optional<Value> bias = node.OptionalInput(2);
  if (!bias || beta == 0) return product;  // As in BLAS, a NaN in the bias then has no effect.
  return product + Scale((broadcasts ? BroadcastableTo : EnsureShape)(*bias, product.shape), beta);
}

namespace {

Result<Value> ImportGemm(NodeReader& node) {
  return Gemm(node, node.opset >= 7 || node.Flag("broadcast"));
}

Result<Value> ImportMatMul(NodeReader& node) { return MatMul(node.Input(0), node.Input(1)); }

// The product is a reduction, into which the gather fuses. A matmul would need a copy of a whole
// matrix for each choice of a group.
Result<Value> ImportGroupedMatMul(NodeReader& node) {
  const Value x = node.Input(0);
  const Value weights = node.Input(1);
  const Value given = node.Input(2);
  if (x.rank() != 2 || weights.rank() != 3 || given.rank() != 2)
    return Mismatch("its input, weights and group_indices must have ranks 2, 3 and 2");
  const int64_t depth_axis = node.Flag("transB") ? 2 : 1;
  const int64_t column_axis = 3 - depth_axis;
  const Result<Value> groups =
      CheckIndices(EnsureShape(given, {x.shape[0], given.shape[1]}), weights.shape[0]);
  // The terms have the axes of `groups`, followed by those of one matrix.
  const Result<Value> rows =
      InsertAxes(EnsureShape(x, {x.shape[0], weights.shape[depth_axis]}), {1, column_axis + 1});
  Result<Value> product = RemoveAxes(
      Reduce(Op::kReduceSum, rows * Take(weights, groups), {depth_axis + 1}), {depth_axis + 1});
  const std::optional<Value> bias = node.OptionalInput(3);
  if (!bias) return product;
  return product + Take(EnsureShape(*bias, {weights.shape[0], weights.shape[column_axis]}), groups);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Gemm", 6, 2, ImportGemm},
    {"GroupedMatMul", 29, 3, ImportGroupedMatMul},
    {"MatMul", 6, 2, ImportMatMul},
});

}  // namespace

OperatorFamily MatrixOperators() { return {"Matrix products", kOperators}; }

}  // namespace granary::onnx_import
