#include "compiler/frontend/index_ops.h"

#include <span>

#include "compiler/frontend/broadcasting.h"

namespace granary::frontend {

Shape ConcatShapes(const std::vector<Shape>& parts) {
  Shape shape;
  for (const Shape& part : parts) shape.insert(shape.end(), part.begin(), part.end());
  return shape;
}

Result<Value> Flat(const Result<Value>& x) {
  return Reshape(x, {ElementCount(GRANARY_TRY(x).shape)});
}

Result<Value> IotaAlong(GraphBuilder& builder, const Shape& shape, int64_t axis) {
  return AlongAxis(Iota(builder, shape[axis]), axis, std::ssize(shape));
}

Result<Value> Take(const Result<Value>& x, const Result<Value>& positions, int64_t axis) {
  return Apply(Op::kGather, {x, positions}, {.axis = axis});
}

Result<Value> Reverse(const Result<Value>& x, int64_t axis) {
  const Shape shape = GRANARY_TRY(x).shape;
  Attributes slice{
      .shape = shape, .starts = Shape(shape.size(), 0), .steps = Ints(shape.size(), 1)};
  slice.starts[axis] = shape[axis] - 1;
  slice.steps[axis] = -1;
  return Apply(Op::kSlice, {x}, slice);
}

Result<Value> ResolveIndices(const Result<Value>& indices, const Expr& extent) {
  return Take(Iota(*GRANARY_TRY(indices).builder, extent), indices);
}

Result<Value> CheckIndices(const Result<Value>& indices, const Expr& extent) {
  const Value given = GRANARY_TRY(indices);
  if (!IsSigned(given.dtype)) return Fail("indices cannot be {}", Name(given.dtype));
  const Result<Value> wide = Cast(given, DType::kI64);
  return ResolveIndices(IfLess(wide, 0.0, Integer(*given.builder, extent), wide), extent);
}

Result<Value> ScatterAt(Op op, const Result<Value>& x, int64_t depth,
                        const Result<Value>& positions, const Result<Value>& updates) {
  const Shape shape = GRANARY_TRY(x).shape;
  const Expr rows = ElementCount(std::span(shape).first(depth));
  const Expr columns = ElementCount(std::span(shape).subspan(depth));
  const Value list = GRANARY_TRY(Flat(positions));
  return Reshape(
      Apply(op, {Reshape(x, {rows, columns}), list, Reshape(updates, {list.shape[0], columns})}),
      shape);
}

Result<Value> TrueIndices(const Result<Value>& mask) {
  const Value flags = GRANARY_TRY(Flat(mask));
  if (flags.dtype != DType::kBool) return Fail("a condition cannot be {}", Name(flags.dtype));
  GraphBuilder& builder = *flags.builder;
  const Result<Value> ones = Cast(flags, DType::kI64);
  const Expr count = GRANARY_TRY(builder.Extent(GRANARY_TRY(Reduce(Op::kReduceSum, ones, {0}))));
  // This is stream compaction by prefix sum. All false elements go to slot 0, which is dropped.
  const Result<Value> slots = Apply(Op::kCumulativeSum, {ones}) * ones;
  const Result<Value> blank = Broadcast(Integer(builder, 0), {count + 1});
  const Value filled =
      GRANARY_TRY(ScatterAt(Op::kScatter, blank, 1, slots, Iota(builder, flags.shape[0])));
  return SliceAxis(filled, 0, 1, count);
}

Result<Value> UnravelIndex(const Result<Value>& positions, const Shape& shape) {
  GraphBuilder& builder = *GRANARY_TRY(positions).builder;
  Shape extents;  // An empty tensor has no offsets, but its extents must not be divisors of zero.
  for (const Expr& extent : shape) extents.push_back(Max(extent, 1));
  Shape strides;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    strides.push_back(ElementCount(std::span(extents).subspan(axis + 1)));
  }
  return Apply(Op::kRem, {positions / AlongAxis(IntegerVector(builder, strides), 0, 2),
                          AlongAxis(IntegerVector(builder, extents), 0, 2)});
}

Result<Value> FirstTrue(const Result<Value>& mask, int64_t axis) {
  const Value flags = GRANARY_TRY(mask);
  const Result<Value> none = Integer(*flags.builder, flags.shape[axis]);
  const Result<Value> candidates =
      Apply(Op::kSelect, {flags, IotaAlong(*flags.builder, flags.shape, axis), none});
  return Apply(Op::kMin, {Reduce(Op::kReduceMin, candidates, {axis}), none});
}

}  // namespace granary::frontend
