#include "compiler/onnx/microsoft/operands.h"

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/quantize_linear.h"

namespace granary::onnx_import {

Result<Value> RequiredInput(NodeReader& node, size_t index) {
  if (std::optional<Value> input = node.OptionalInput(index)) return *std::move(input);
  return Fail("input {} is missing", index);
}

Result<Value> DequantizeWith(NodeReader& node, const Result<Value>& x, size_t scale_index,
                             size_t zero_point_index) {
  const Value bytes = GRANARY_TRY(x);
  if (bytes.dtype != DType::kI8 && bytes.dtype != DType::kU8) {
    return Fail("an input is {} instead of an 8-bit integer", Name(bytes.dtype));
  }
  std::optional<Value> zero_point = node.OptionalInput(zero_point_index);
  if (zero_point) zero_point = GRANARY_TRY(PerTensor(*zero_point, bytes));
  const Value scale = GRANARY_TRY(RequiredInput(node, scale_index));
  return DequantizeByAxis(bytes, GRANARY_TRY(PerTensor(scale, bytes)), zero_point, 0);
}

Status RefuseFeature(NodeReader& node, std::string_view name) {
  const int64_t value = node.Int(name, 0);
  if (value != 0) return Fail("{}={} is not supported", name, value);
  return {};
}

std::optional<float> ReadAttentionScale(NodeReader& node) {
  const std::optional<float> scale = node.Attribute<float>("scale");
  return scale == 0 ? std::nullopt : scale;
}

Status AddAttentionBias(AttentionOperands& operands, const Value& bias) {
  Shape shape = GRANARY_TRY(OfRank(bias, 4, "attention_bias")).shape;
  // Only the first two axes broadcast, so the others need no stride that is decided at run time.
  shape[2] = operands.QueryCount();
  shape[3] = operands.KeyCount();
  return WithContext("attention_bias", operands.AddToBias(EnsureShape(bias, shape)));
}

Result<Value> OfRank(const Result<Value>& x, int64_t rank, std::string_view role) {
  if (!x || x->rank() == rank) return x;
  return Mismatch("{} has rank {} instead of {}", role, x->rank(), rank);
}

Result<Value> PerColumn(const Result<Value>& vector, const Result<Value>& x,
                        std::string_view role) {
  if (GRANARY_TRY(x).rank() == 0) return Mismatch("the input is a scalar, so it takes no {}", role);
  return WithContext(role, EnsureShape(Widened(vector), {x->shape.back()}));
}

Result<Value> AddBias(const Result<Value>& x, NodeReader& node, size_t index,
                      std::string_view role) {
  const std::optional<Value> bias = node.OptionalInput(index);
  return bias ? x + PerColumn(*bias, x, role) : x;
}

}  // namespace granary::onnx_import
