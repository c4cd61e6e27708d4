#include "compiler/onnx/ml/tables.h"

#include <utility>

#include "ir/expr/scalar.h"

namespace granary::onnx_import {

Status CheckLength(std::string_view name, size_t length, size_t expected) {
  if (length == expected) return {};
  return Fail("attribute '{}' has {} elements instead of {}", name, length, expected);
}

Result<TensorData> TensorOf(NodeReader& node, std::string_view name, TensorData fallback) {
  TensorData data = GRANARY_TRY(
      WithContext(Format("attribute '{}'", name),
                  node.Attribute<Result<TensorData>>(name).value_or(std::move(fallback))));
  if (!IsEncoded(data.dtype)) return data;
  return Fail("attribute '{}' is not supported with elements of {}", name, Name(data.dtype));
}

Status RefuseStrings(NodeReader& node, std::string_view name) {
  if (ListOf<Strings>(node, name).empty()) return {};
  return Fail(
      "attribute '{}' holds strings, which are not supported; number the labels and categories "
      "before training, and convert them outside the model",
      name);
}

TensorData VectorOf(const Floats& list) {
  return TensorData::Of(DType::kF32, {std::ssize(list)}, list);
}

TensorData VectorOf(const Ints& list) {
  return TensorData::Of(DType::kI64, {std::ssize(list)}, list);
}

TensorData VectorOf(const std::vector<double>& list) {
  return TensorData::Of(DType::kF64, {std::ssize(list)}, list);
}

TensorData VectorOf(const std::vector<uint32_t>& list) {
  return TensorData::Of(DType::kU32, {std::ssize(list)}, list);
}

std::vector<double> RealsIn(const TensorData& data) {
  std::vector<double> reals(data.ElementCount());
  for (int64_t position = 0; position < std::ssize(reals); ++position) {
    const Scalar element = ReadScalar(data.dtype, data.bytes.view, position);
    reals[position] = ConvertScalar(data.dtype, DType::kF64, element).real();
  }
  return reals;
}

Result<Value> WeightVector(NodeReader& node, std::string_view name, size_t length) {
  return Weight(node.builder, GRANARY_TRY(ListOf<Floats>(node, name, length)));
}

Result<Value> WeightMatrix(NodeReader& node, std::string_view name, int64_t rows) {
  const auto list = ListOf<Floats>(node, name);
  if (list.empty() || std::ssize(list) % rows != 0)
    return Fail("attribute '{}' has {} elements, which do not make {} rows", name, list.size(),
                rows);
  return Reshape(Weight(node.builder, list), {rows, std::ssize(list) / rows});
}

Result<Value> AsRows(const Value& x, DType dtype) {
  if (x.rank() != 1 && x.rank() != 2)
    return Fail("an input of rank {} is not supported, only a row or a matrix of rows", x.rank());
  return Cast(x.rank() == 1 ? InsertAxes(x, {0}) : x, dtype);
}

}  // namespace granary::onnx_import
