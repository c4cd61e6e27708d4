// Operators that make a tensor from a few numbers, or from a shape.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>
#include <optional>
#include <vector>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/encoded.h"
#include "compiler/frontend/symbolic.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"
#include "ir/encoding.h"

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
  return Fail("only a dense tensor or numbers are supported as its value");
}

// A Constant becomes a weight, because some exporters store trained tensors this way.
Result<Value> ImportConstant(NodeReader& node) {
  return Weight(node.builder, GRANARY_TRY(ConstantData(node)));
}

Result<Value> ImportConstantOfShape(NodeReader& node) {
  const Shape shape = GRANARY_TRY(node.Extents(0, "shape"));
  TensorData fill = Unpacked(GRANARY_TRY(node.Attribute<Result<TensorData>>("value").value_or(
      TensorData::Of(DType::kF32, {}, Floats{0}))));
  if (fill.ElementCount() != 1) return Fail("its value must be one element");
  fill.shape = {};
  return Broadcast(Constant(node.builder, fill), shape);
}

Result<Value> ImportShape(NodeReader& node) {
  const Value x = node.Input(0);
  const auto bound = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank());
  };
  const int64_t start = bound(node.Int("start", 0));
  const int64_t end = std::max(start, bound(node.Int("end", x.rank())));
  return IntegerVector(node.builder, {x.shape.begin() + start, x.shape.begin() + end});
}

Result<Value> ImportSize(NodeReader& node) {
  return Integer(node.builder, ElementCount(node.Input(0).shape));
}

// Returns an integer scalar as an expression, if it follows from shapes or is a constant that is
// small enough for index arithmetic.
std::optional<Expr> Symbolic(const Value& scalar) {
  const std::optional<std::vector<Expr>> elements = scalar.builder->Elements(scalar);
  if (!elements) return std::nullopt;
  const int64_t known = elements->front().AsInteger().value_or(0);
  return known >= -kMaxElements && known <= kMaxElements ? std::optional(elements->front())
                                                         : std::nullopt;
}

Result<Expr> CountIntegers(const Value& start, const Value& limit, const Value& delta) {
  const std::optional<Expr> first = Symbolic(start);
  const std::optional<Expr> end = Symbolic(limit);
  const std::optional<int64_t> step = Symbolic(delta).and_then(&Expr::AsInteger);
  if (first && end && step) {
    const Expr distance = *step > 0 ? *end - *first : *first - *end;
    return Greatest(CeilDiv(distance, std::abs(*step)), 0);
  }
  // The distance between two signed integers always fits in an unsigned one.
  const auto bits = [](const Result<Value>& integer) { return Cast(integer, DType::kU64); };
  const Result<Value> distance =
      IfLess(0.0, delta, bits(Apply(Op::kMax, {limit, start})) - bits(start),
             bits(start) - bits(Apply(Op::kMin, {limit, start})));
  const Result<Value> stride = IfLess(0.0, delta, bits(delta), 0.0 - bits(delta));
  const Result<Value> count =
      (distance / stride) + Apply(Op::kMin, {Apply(Op::kRem, {distance, stride}), 1.0});
  return start.builder->Extent(GRANARY_TRY(count));
}

// This rounds as ONNX Runtime does, which decides whether the last element is included.
Result<Expr> CountReals(const Value& start, const Value& limit, const Value& delta) {
  const Result<Value> steps = Cast(limit - start, DType::kF64) / Cast(delta, DType::kF64);
  // An infinity or a NaN becomes a negative count, which is refused.
  const Result<Value> count =
      IfLess(Apply(Op::kAbs, {steps}), std::numeric_limits<double>::infinity(),
             Apply(Op::kMax, {Apply(Op::kCeil, {steps}), 0.0}), -1.0);
  return start.builder->Extent(GRANARY_TRY(Cast(count, DType::kI64)));
}

Result<Value> ImportRange(NodeReader& node) {
  constexpr int64_t kFloat32 = 1;
  if (node.opset >= 27 && node.Int("stash_type", kFloat32) != kFloat32) {
    return Fail("only a stash_type of float is supported");
  }
  Values scalars;
  for (const Value& input : GRANARY_TRY(node.AllInputs())) {
    scalars.push_back(GRANARY_TRY(ConstantIfKnown(Reshape(input, {}))));
    if (input.dtype != scalars[0].dtype) return Fail("its inputs differ in type");
  }
  if (scalars.size() != 3) return Mismatch("it has {} inputs instead of 3", scalars.size());
  const Value& start = scalars[0];
  const Value& delta = scalars[2];
  const auto is = [&](const Value& scalar, double number) {
    const Result<Value> test = Apply(Op::kEqual, {scalar, number});
    return test && node.builder.Elements(*test) == Shape{1};
  };
  if (is(delta, 0)) return Fail("its delta is zero");
  const Expr count = GRANARY_TRY(WithContext(
      "its length", (IsFloat(start.dtype) ? CountReals : CountIntegers)(start, scalars[1], delta)));
  Result<Value> range = Cast(Iota(node.builder, count), start.dtype);
  if (!is(delta, 1)) range = range * delta;
  return is(start, 0) ? range : range + start;
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Constant", 6, 0, ImportConstant, "no sparse tensors or strings"},
    {"ConstantOfShape", 9, 1, ImportConstantOfShape},
    {"Range", 11, 3, ImportRange, "stash_type only float"},
    {"Shape", 6, 1, ImportShape, "", ShortFloats::kKept},
    {"Size", 6, 1, ImportSize, "", ShortFloats::kKept},
});

}  // namespace

OperatorFamily ConstantOperators() { return {"Constants", kOperators}; }

}  // namespace granary::onnx_import
