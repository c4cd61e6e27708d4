#include "compiler/onnx/microsoft/key_value_cache.h"

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/microsoft/operands.h"

namespace granary::onnx_import {
namespace {

// Gives `cache` the extents of `rows` on all other axes, so that its own go no further.
Result<Value> FitCache(const Result<Value>& cache, const Value& rows) {
  if (GRANARY_TRY(cache).dtype != rows.dtype) {
    return Fail("a past of type {} is not supported with inputs of type {}", Name(cache->dtype),
                Name(rows.dtype));
  }
  Shape shape = rows.shape;
  shape.end()[-2] = cache->shape.end()[-2];
  return WithContext("the past", EnsureShape(cache, shape));
}

}  // namespace

Result<std::optional<PastState>> ReadPast(NodeReader& node, size_t index) {
  const std::optional<Value> keys = node.OptionalInput(index);
  const std::optional<Value> values = node.OptionalInput(index + 1);
  if (!keys && !values) return std::nullopt;
  if (!keys || !values) return Fail("past_key and past_value must come together");
  Shape shape = GRANARY_TRY(OfRank(*values, 4, "past_value")).shape;
  shape[2] = GRANARY_TRY(OfRank(*keys, 4, "past_key")).shape[2];
  return PastState{*keys, GRANARY_TRY(WithContext("past_value", EnsureShape(*values, shape)))};
}

Result<Value> GrowCache(const Result<Value>& cache, const Value& rows) {
  return Apply(Op::kConcat, {FitCache(cache, rows), rows}, {.axis = std::ssize(rows.shape) - 2});
}

Result<Value> WriteToCache(const Result<Value>& cache, const Value& rows,
                           const Result<Value>& starts) {
  const Value fitted = GRANARY_TRY(FitCache(cache, rows));
  GraphBuilder& builder = *rows.builder;
  const Shape& shape = fitted.shape;
  const Result<Value> slots = CheckIndices(starts + IotaAlong(builder, rows.shape, 2), shape[2]);
  const Result<Value> heads =
      Reshape(Iota(builder, shape[0] * shape[1]), {shape[0], shape[1], 1, 1});
  return ScatterAt(Op::kScatter, fitted, 3, (heads * Integer(builder, shape[2])) + slots, rows);
}

}  // namespace granary::onnx_import
