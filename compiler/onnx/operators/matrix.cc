#include "compiler/onnx/operators/matrix.h"

#include <array>
#include <optional>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"

namespace granary::onnx_import {

Result<Value> MatMul(const Value& a, const Value& b) {
  if (a.dtype != b.dtype) return Fail("cannot mix {} and {}", Name(a.dtype), Name(b.dtype));
  return MatMul(a, b, [](const Value& left, const Value& right) {
    return Apply(Op::kMatMul, {left, right});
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
    if (input.rank() != 2)
      return Mismatch("input {} has rank {} instead of 2", index, input.rank());
    return node.Flag(flag) ? Transpose(input, {1, 0}) : input;
  };
  Value product = GRANARY_TRY(Scale(Apply(Op::kMatMul, {matrix(0, "transA"), matrix(1, "transB")}),
                                    node.Float("alpha", 1)));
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

constexpr auto kOperators = std::to_array<Operator>({
    {"Gemm", 6, 2, ImportGemm},
    {"MatMul", 6, 2, ImportMatMul},
});

}  // namespace

OperatorFamily MatrixOperators() { return {"Matrix products", kOperators}; }

}  // namespace granary::onnx_import
