// Operators that turn masks into indices, and indices into masks.
#include <array>
#include <optional>
#include <span>
#include <vector>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"

namespace granary::onnx_import {
namespace {

Result<Value> ImportNonZero(NodeReader& node) {
  const Value x = node.Input(0);
  return UnravelIndex(TrueIndices(Cast(x, DType::kBool)), x.shape);
}

Result<Value> ImportCompress(NodeReader& node) {
  const Value x = node.Input(0);
  const Value condition = node.Input(1);
  if (condition.rank() != 1) return Mismatch("the condition has rank {}, not 1", condition.rank());
  const std::optional<int64_t> axis = node.Attribute<int64_t>("axis");
  if (!axis) return Take(Flat(x), TrueIndices(condition));
  return Take(x, TrueIndices(condition), GRANARY_TRY(ResolveAxis(*axis, x.rank())));
}

Result<Value> ImportOneHot(NodeReader& node) {
  GraphBuilder& builder = node.builder;
  const int64_t axis = GRANARY_TRY(node.Axis(-1, node.Input(0).rank() + 1));
  const Expr depth =
      GRANARY_TRY(builder.Extent(GRANARY_TRY(Cast(Reshape(node.Input(1), {}), DType::kI64))));
  const Value values = GRANARY_TRY(EnsureShape(node.Input(2), {2}));
  Value indices = GRANARY_TRY(InsertAxes(Cast(node.Input(0), DType::kI64), {axis}));
  // Before opset 11 a negative index is out of range, and so marks nothing.
  if (node.opset >= 11 && !IsUnsigned(node.Input(0).dtype)) {
    indices = GRANARY_TRY(IfLess(indices, 0.0, indices + Integer(builder, depth), indices));
  }
  const Result<Value> classes = AlongAxis(Iota(builder, depth), axis, indices.rank());
  return Apply(Op::kSelect, {Apply(Op::kEqual, {indices, classes}), SliceAxis(values, 0, 1, 1),
                             SliceAxis(values, 0, 0, 1)});
}

Result<Value> ImportEyeLike(NodeReader& node) {
  GraphBuilder& builder = node.builder;
  const Value x = node.Input(0);
  if (x.rank() != 2) return Mismatch("the input has rank {}, and so is no matrix", x.rank());
  const std::optional<int64_t> given = node.Attribute<int64_t>("dtype");
  const DType dtype = given ? GRANARY_TRY(DTypeFromOnnx(*given)) : x.dtype;
  const Result<Value> diagonals = IotaAlong(builder, x.shape, 1) - IotaAlong(builder, x.shape, 0);
  return Cast(Apply(Op::kEqual, {diagonals, Integer(builder, node.Int("k", 0))}), dtype);
}

// As for ArgMax, a NaN is the largest.
Result<Value> MarkFirstLargest(const Value& x, int64_t axis) {
  const Result<Value> is_maximum = Apply(Op::kEqual, {x, Reduce(Op::kReduceMax, x, {axis})});
  const Result<Value> first = FirstTrue(Apply(Op::kOr, {is_maximum, Apply(Op::kIsNan, {x})}), axis);
  return Cast(Apply(Op::kEqual, {IotaAlong(*x.builder, x.shape, axis), first}), x.dtype);
}

// Before opset 13, the axis and all that follow it count as one.
Result<Value> ImportHardmax(NodeReader& node) {
  const Value x = node.Input(0);
  if (node.opset >= 13) return MarkFirstLargest(x, GRANARY_TRY(node.Axis(-1, x.rank())));
  const int64_t axis = GRANARY_TRY(node.Axis(1, x.rank()));
  const std::span extents(x.shape);
  const Value rows = GRANARY_TRY(
      Reshape(x, {ElementCount(extents.first(axis)), ElementCount(extents.subspan(axis))}));
  return Reshape(MarkFirstLargest(rows, 1), x.shape);
}

Result<Value> ImportReverseSequence(NodeReader& node) {
  const Value x = node.Input(0);
  const int64_t time = node.Int("time_axis", 0);
  const int64_t batch = node.Int("batch_axis", 1);
  if (x.rank() < 2 || (time != 0 && time != 1) || batch != 1 - time) {
    return Fail("time_axis and batch_axis must be the input's first two axes");
  }
  const Result<Value> lengths =
      AlongAxis(CheckIndices(EnsureShape(node.Input(1), {x.shape[batch]}), x.shape[time] + 1),
                batch, x.rank());
  const Result<Value> steps = IotaAlong(node.builder, x.shape, time);
  const Result<Value> sources = IfLess(steps, lengths, lengths - 1.0 - steps, steps);
  return Apply(Op::kGatherElements, {x, Broadcast(sources, x.shape)}, {.axis = time});
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Compress", 9, 2, ImportCompress, "", ShortFloats::kKept},
    {"EyeLike", 9, 1, ImportEyeLike, "", ShortFloats::kKept},
    {"Hardmax", 6, 1, ImportHardmax},
    {"NonZero", 9, 1, ImportNonZero},
    {"OneHot", 9, 3, ImportOneHot, "", ShortFloats::kKept},
    {"ReverseSequence", 10, 2, ImportReverseSequence, "", ShortFloats::kKept},
});

}  // namespace

OperatorFamily SelectionOperators() { return {"Masks and positions", kOperators}; }

}  // namespace granary::onnx_import
