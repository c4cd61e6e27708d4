#include "compiler/onnx/operators/products.h"

#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/sliding.h"
#include "ir/expr/text.h"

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

Result<Value> Convolve(NodeReader& node, const Value& x, const Value& filter,
                       const std::optional<Value>& bias) {
  const Ints window = GRANARY_TRY(ReadFilterWindow(node, x, filter));
  Attributes attributes = GRANARY_TRY(ReadSliding(node, x, window, false)).attributes;
  const int64_t groups = attributes.groups = node.Int("group", 1);
  const auto misfit = [&] {
    return Fail("filter {} does not suit input {} with group={}", Print(filter.shape),
                Print(x.shape), groups);
  };
  constexpr int64_t kMaxGroups = int64_t{1} << 20;
  if (groups < 1 || groups > kMaxGroups || !ExactQuotient(filter.shape[0], groups)) return misfit();
  Shape image = x.shape;
  image[1] = filter.shape[1] * groups;
  const Result<Value> input = Expect(x, image);
  if (!input) return misfit();
  Ints filter_axes = AxisRange(2, filter.rank());
  filter_axes.insert(filter_axes.end(), {1, 0});
  const Value y = GRANARY_TRY(
      Apply(Op::kConv, {ChannelsLast(input), Transpose(filter, filter_axes)}, attributes));
  return ChannelsFirst(bias ? y + WithContext("the bias", Expect(*bias, {y.shape.back()})) : y);
}

}  // namespace granary::onnx_import
