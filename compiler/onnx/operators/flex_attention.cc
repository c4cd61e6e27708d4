// Attention whose scores and probabilities pass through graphs of the model's own.
#include <array>
#include <optional>
#include <string_view>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"

namespace granary::onnx_import {
namespace {

// Passes `x` through the graph in the attribute `name`, if there is one.
Result<Value> Modify(NodeReader& node, std::string_view name, const Result<Value>& given) {
  Value x = GRANARY_TRY(given);
  const std::optional<Subgraph> graph = node.Attribute<Subgraph>(name);
  if (!graph) return x;
  const Values results =
      GRANARY_TRY(WithContext(name, AsTensors(node.import_graph(**graph, AsAny({x})))));
  if (results.size() != 1 || results[0].dtype != x.dtype)
    return Fail("{} must give one tensor of {}", name, Name(x.dtype));
  return WithContext(name, EnsureShape(results[0], x.shape));
}

Result<Value> ImportFlexAttention(NodeReader& node) {
  const Value q = node.Input(0);
  const Value k = node.Input(1);
  const Value v = node.Input(2);
  if (q.rank() != 4 || k.rank() != 4 || v.rank() != 4)
    return Mismatch("Q, K and V must have rank 4");
  const int64_t heads = GRANARY_TRY(RequireStatic(q.shape[1], "the heads of Q"));
  const int64_t shared = GRANARY_TRY(RequireStatic(k.shape[1], "the heads of K"));
  if (shared < 1 || heads % shared != 0)
    return Mismatch("{} heads of queries cannot share {} of keys", heads, shared);
  const Expr& batch = q.shape[0];

  // The heads that share one of K or V are more rows of its product.
  const auto multiply = [&](const Result<Value>& left,
                            const Result<Value>& right) -> Result<Value> {
    const Expr depth = GRANARY_TRY(left).shape[3];
    const Expr columns = GRANARY_TRY(right).shape[3];
    const Result<Value> rows = Reshape(left, {batch, shared, q.shape[2] * (heads / shared), depth});
    return Reshape(Apply(Op::kMatMul, {rows, EnsureShape(right, {batch, shared, depth, columns})}),
                   {batch, heads, q.shape[2], columns});
  };
  const std::optional<float> given = node.Attribute<float>("scale");
  const Result<Value> scale =
      given ? Number(node.builder, q.dtype, *given)
            : 1.0 / Apply(Op::kSqrt, {Integer(node.builder, q.shape[3], q.dtype)});
  const DType precision = GRANARY_TRY(WithContext(
      "softmax_precision", DTypeFromOnnx(node.Int("softmax_precision", DTypeToOnnx(q.dtype)))));
  const Result<Value> scores = Modify(
      node, "score_mod", Rounded(multiply(q, Transpose(k, {0, 1, 3, 2})) * scale, precision));
  const Result<Value> probabilities = Modify(
      node, "prob_mod", Rounded(Apply(Op::kSoftmax, {Widened(scores)}, {.axis = 3}), precision));
  return multiply(Cast(probabilities, v.dtype), v);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"FlexAttention", 1, 3, ImportFlexAttention, "the numbers of heads are fixed"},
});

}  // namespace

OperatorFamily FlexAttentionOperators() { return {"Attention", kOperators, "ai.onnx.preview"}; }

}  // namespace granary::onnx_import
