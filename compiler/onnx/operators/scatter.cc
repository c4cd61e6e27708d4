// Operators that write into a copy of a tensor. Each index is checked against its own axis before
// the indices are flattened, since one that is out of range could otherwise alias another row.
#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"
#include "compiler/onnx/operators/sliding_window.h"

namespace granary::onnx_import {
namespace {

// Works like ScatterAt, but leaves in each element the mean of its own value and its updates. Each
// term is divided before it is added, so that no sum overflows.
Result<Value> ScatterMean(const Value& x, int64_t depth, const Result<Value>& positions,
                          const Result<Value>& updates) {
  if (!IsNumber(x.dtype)) return Fail("there is no mean of {}", Name(x.dtype));
  const DType wide = IsFloat(x.dtype) ? DType::kF64 : IsSigned(x.dtype) ? DType::kI64 : DType::kU64;
  const Expr rows = ElementCount(std::span(x.shape).first(depth));
  const Expr columns = ElementCount(std::span(x.shape).subspan(depth));
  const Value list = GRANARY_TRY(Flat(positions));
  const auto ones = [&](const Expr& count) {
    return Broadcast(Number(*x.builder, wide, 1), {count, 1});
  };
  const Result<Value> counts = ScatterAt(Op::kScatterAdd, ones(rows), 1, list, ones(list.shape[0]));
  const auto sum_of = [&](Op division) {
    const Result<Value> own = Cast(Reshape(x, {rows, columns}), wide);
    const Result<Value> added = Cast(Reshape(updates, {list.shape[0], columns}), wide);
    return ScatterAt(Op::kScatterAdd, Apply(division, {own, counts}), 1, list,
                     Apply(division, {added, Take(counts, list)}));
  };
  Result<Value> mean = sum_of(Op::kDiv);
  if (IsInteger(wide)) {  // The remainders decide where it rounds down to.
    const Result<Value> rest = sum_of(Op::kRem);
    mean = mean + ((rest - Apply(Op::kMod, {rest, counts})) / counts);
  }
  return Reshape(Cast(mean, x.dtype), x.shape);
}

// Calls ScatterAt on the node's data, with the reduction that the node names.
Result<Value> ScatterAndReduce(NodeReader& node, int64_t depth, const Result<Value>& positions,
                               const Result<Value>& updates) {
  std::vector<std::string_view> choices = {"none", "add", "mul"};
  if (node.opset >= 18) choices.insert(choices.end(), {"min", "max"});
  if (node.opset >= 29) choices.emplace_back("mean");
  const std::string name =
      node.opset < 16 ? "none" : GRANARY_TRY(node.Choice("reduction", choices));
  if (name == "mean") return ScatterMean(node.Input(0), depth, positions, updates);
  const Op op = name == "add"   ? Op::kScatterAdd
                : name == "mul" ? Op::kScatterMul
                : name == "min" ? Op::kScatterMin
                : name == "max" ? Op::kScatterMax
                                : Op::kScatter;
  return ScatterAt(op, node.Input(0), depth, positions, updates);
}

Result<Value> ImportScatterElements(NodeReader& node) {
  const Value x = node.Input(0);
  const Value indices = node.Input(1);
  const int64_t indexed = GRANARY_TRY(node.Axis(0, x.rank()));
  if (indices.rank() != x.rank()) {
    return Mismatch("the indices have rank {}, and the data rank {}", indices.rank(), x.rank());
  }
  Result<Value> positions = Integer(node.builder, 0);
  for (const int64_t axis : AxisRange(0, x.rank())) {
    if (axis != indexed) {
      GRANARY_TRY(node.builder.Require(LessEqual(indices.shape[axis], x.shape[axis])));
    }
    positions = (positions * Integer(node.builder, x.shape[axis])) +
                (axis == indexed ? ResolveIndices(indices, x.shape[axis])
                                 : IotaAlong(node.builder, indices.shape, axis));
  }
  return ScatterAndReduce(node, x.rank(), positions, EnsureShape(node.Input(2), indices.shape));
}

Result<Value> ImportScatterNd(NodeReader& node) {
  const Value x = node.Input(0);
  const Value indices = node.Input(1);
  if (indices.rank() == 0) return Mismatch("the indices are a scalar");
  const int64_t depth = GRANARY_TRY(RequireStatic(indices.shape.back(), "the length of an index"));
  if (depth > x.rank())
    return Mismatch("an index has {} parts, and the data rank {}", depth, x.rank());

  const int64_t last = indices.rank() - 1;
  Shape updated(indices.shape.begin(), indices.shape.end() - 1);
  Result<Value> positions = Broadcast(Integer(node.builder, 0), updated);
  for (const int64_t axis : AxisRange(0, depth)) {
    positions =
        (positions * Integer(node.builder, x.shape[axis])) +
        ResolveIndices(RemoveAxes(SliceAxis(indices, last, axis, 1), {last}), x.shape[axis]);
  }
  updated.insert(updated.end(), x.shape.begin() + depth, x.shape.end());
  return ScatterAndReduce(node, depth, positions, EnsureShape(node.Input(2), updated));
}

Result<Value> ImportTensorScatter(NodeReader& node) {
  GraphBuilder& builder = node.builder;
  const Value cache = node.Input(0);
  const Value update = node.Input(1);
  const int64_t axis = GRANARY_TRY(node.Axis(-2, cache.rank()));
  if (axis == 0) return Fail("the sequence axis cannot be the batch axis");
  if (update.rank() != cache.rank()) {
    return Mismatch("the update has rank {}, and the cache rank {}", update.rank(), cache.rank());
  }
  const Expr& capacity = cache.shape[axis];
  Shape updated = cache.shape;
  updated[axis] = update.shape[axis];
  GRANARY_TRY(builder.Require(LessEqual(updated[axis], capacity)));

  const std::optional<Value> given = node.OptionalInput(2);
  const Result<Value> starts =
      given ? AlongAxis(EnsureShape(*given, {cache.shape[0]}), 0, axis + 1) : Integer(builder, 0);
  Result<Value> slots = starts + Iota(builder, updated[axis]);
  if (GRANARY_TRY(node.Choice("mode", {"linear", "circular"})) == "circular") {
    slots = Apply(Op::kMod, {slots, Integer(builder, Max(capacity, 1))});
  }
  Shape lines(cache.shape.begin(), cache.shape.begin() + axis);
  lines.emplace_back(1);
  const Result<Value> line = Reshape(Iota(builder, ElementCount(lines)), lines);
  return ScatterAt(Op::kScatter, cache, axis + 1,
                   (line * Integer(builder, capacity)) + CheckIndices(slots, capacity),
                   EnsureShape(update, updated));
}

Result<Value> ImportMaxUnpool(NodeReader& node) {
  const Value x = node.Input(0);
  const size_t rank = GRANARY_TRY(SpatialShape(x)).size();
  GRANARY_TRY(node.RequiredAttribute<Ints>("kernel_shape"));
  const Ints window = GRANARY_TRY(ReadWindowList(node, "kernel_shape", rank, 1));
  const Ints steps = GRANARY_TRY(ReadWindowList(node, "strides", rank, 1));
  const Ints pads = GRANARY_TRY(ReadWindowList(node, "pads", 2 * rank, 0));
  Shape shape = x.shape;
  for (size_t axis = 0; axis < rank; ++axis) {
    Expr& extent = shape[axis + 2];
    extent = ((extent - 1) * steps[axis]) + window[axis] - pads[axis] - pads[rank + axis];
  }
  Value zeros = GRANARY_TRY(Broadcast(Number(node.builder, x.dtype, 0), shape));
  // The standard's example takes the indices in the implied shape, and ONNX Runtime takes them in
  // the given shape.
  if (const std::optional<Value> wanted = node.OptionalInput(2)) {
    std::optional<Shape> given = node.builder.Elements(*wanted);
    if (!given) given = ToShape(GRANARY_TRY(node.KnownInts(2, "output_shape")));
    zeros = GRANARY_TRY(
        WithContext("the indices have no agreed meaning unless output_shape is the implied shape",
                    EnsureShape(zeros, *given)));
  }
  const Result<Value> positions =
      CheckIndices(EnsureShape(node.Input(1), x.shape), ElementCount(zeros.shape));
  return ScatterAt(Op::kScatter, zeros, zeros.rank(), positions, x);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"MaxUnpool", 9, 2, ImportMaxUnpool, "output_shape only if it is the implied shape"},
    {"Scatter", 9, 3, ImportScatterElements},
    {"ScatterElements", 11, 3, ImportScatterElements, "no sum or product of bool"},
    {"ScatterND", 11, 3, ImportScatterNd, "no sum or product of bool"},
    {"TensorScatter", 24, 2, ImportTensorScatter, "", ShortFloats::kKept},
});

}  // namespace

OperatorFamily ScatterOperators() { return {"Scatter", kOperators}; }

}  // namespace granary::onnx_import
