// Operators whose values do not depend on the model's inputs.
#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "compiler/onnx/extents.h"
#include "compiler/onnx/operators.h"
#include "compiler/onnx/spelling.h"

namespace granary::onnx_import {
namespace {

Result<TensorData> ConstantData(NodeReader& node) {
  if (const auto tensor = node.Attribute<Result<TensorData>>("value")) return *tensor;
  if (const auto real = node.Attribute<float>("value_float")) {
    return TensorData::Of(DType::kF32, {}, Floats{*real});
  }
  if (const auto reals = node.Attribute<Floats>("value_floats")) {
    return TensorData::Of(DType::kF32, {std::ssize(*reals)}, *reals);
  }
  if (const auto integer = node.Attribute<int64_t>("value_int")) {
    return TensorData::Of(DType::kI64, {}, Ints{*integer});
  }
  if (const auto integers = node.Attribute<Ints>("value_ints")) {
    return TensorData::Of(DType::kI64, {std::ssize(*integers)}, *integers);
  }
  return Fail("its value must be a dense tensor or numbers");
}

// A weight, since some exporters write trained tensors this way.
Result<Value> ImportConstant(NodeReader& node) {
  return node.builder.Add({.op = Op::kWeight, .data = GRANARY_TRY(ConstantData(node))});
}

Result<Value> ImportConstantOfShape(NodeReader& node) {
  const Ints extents = GRANARY_TRY(node.KnownInts(0, "shape"));
  GRANARY_TRY(CountElements(extents));
  TensorData fill = GRANARY_TRY(node.Attribute<Result<TensorData>>("value").value_or(
      TensorData::Of(DType::kF32, {}, Floats{0})));
  if (fill.ElementCount() != 1) return Fail("its value must be one element");
  fill.shape = {};
  return Broadcast(Constant(node.builder, fill), ToShape(extents));
}

Result<Value> ImportShape(NodeReader& node) {
  const Value x = node.Input(0);
  const auto bound = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank());
  };
  const int64_t start = bound(node.Int("start", 0));
  const int64_t end = std::max(start, bound(node.Int("end", x.rank())));
  const Ints all = x.extents();
  const Ints extents(all.begin() + start, all.begin() + end);
  return Constant(node.builder, TensorData::Of(DType::kI64, {end - start}, extents));
}

Result<Value> ImportSize(NodeReader& node) {
  const int64_t count = GRANARY_TRY(CountElements(node.Input(0).extents()));
  return Constant(node.builder, TensorData::Of(DType::kI64, {}, Ints{count}));
}

// Long doubles hold every 64-bit integer exactly.
Result<long double> RangeArgument(NodeReader& node, size_t index, std::string_view role) {
  const Value input = node.Input(index);
  if (ElementCount(input.shape) != 1) return Fail("its {} must be one number", role);
  if (IsFloat(input.dtype)) return GRANARY_TRY(node.KnownReals(index, role))[0];
  return GRANARY_TRY(node.KnownInts(index, role))[0];
}

Result<Value> ImportRange(NodeReader& node) {
  const long double start = GRANARY_TRY(RangeArgument(node, 0, "start"));
  const long double limit = GRANARY_TRY(RangeArgument(node, 1, "limit"));
  const long double delta = GRANARY_TRY(RangeArgument(node, 2, "delta"));
  if (delta == 0) return Fail("its delta is zero");
  const DType dtype = node.Input(0).dtype;
  // Rounded as ONNX Runtime rounds it, which decides whether a last element is in or out.
  const long double span = dtype == DType::kF32 ? static_cast<float>(limit - start) : limit - start;
  const long double count = std::ceil(
      IsFloat(dtype) ? static_cast<double>(span) / static_cast<double>(delta) : span / delta);
  if (!(count <= kMaxElements)) return Fail("it has more than {} elements", kMaxElements);
  const Result<Value> steps = Iota(node.builder, static_cast<int64_t>(std::max(count, 0.0L)));
  const auto scalar = [&](size_t index) { return ConstantIfKnown(Reshape(node.Input(index), {})); };
  return (Cast(steps, dtype) * scalar(2)) + scalar(0);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Constant", 7, 0, ImportConstant, "no sparse tensors"},
    {"ConstantOfShape", 9, 1, ImportConstantOfShape},
    {"Range", 11, 3, ImportRange},
    {"Shape", 7, 1, ImportShape},
    {"Size", 7, 1, ImportSize},
});

}  // namespace

OperatorFamily ConstantOperators() { return {"Constants", kOperators}; }

}  // namespace granary::onnx_import
