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
  return Apply(Op::kTrueIndices, {flags}, {.shape = {count}});
}

Result<Value> Positions(const Result<Value>& x, const Result<Value>& keys) {
  const Result<Value> order = Apply(Op::kArgSort, {keys});
  const Result<Value> sorted = Take(keys, order);
  const Result<Value> reached =
      Apply(Op::kSearchSorted, {InsertAxes(sorted, {0}), InsertAxes(Flat(x), {0})});
  // Where no key is reached, this is the last one, which is then too large.
  const Result<Value> rank = Reshape(reached, GRANARY_TRY(x).shape) - 1.0;
  const Value nearest = GRANARY_TRY(Take(sorted, rank));
  Result<Value> is_found = Apply(Op::kEqual, {x, nearest});
  if (IsFloat(nearest.dtype))
    is_found = Apply(Op::kSelect, {Apply(Op::kIsNan, {x}), Apply(Op::kIsNan, {nearest}), is_found});
  return Apply(Op::kSelect, {is_found, Take(order, rank), -1.0});
}

// Each axis has divisions of its own, so that a static extent is a constant divisor.
Result<Value> UnravelIndex(const Result<Value>& positions, const Shape& shape) {
  Value rest = GRANARY_TRY(InsertAxes(positions, {0}));
  if (shape.empty()) return SliceAxis(rest, 0, 0, 0);
  std::vector<Operand> coordinates(shape.size());
  for (size_t axis = shape.size() - 1; axis > 0; --axis) {
    // An empty tensor has no offsets, but its extents must not be divisors of zero.
    const Result<Value> extent = Integer(*rest.builder, Max(shape[axis], 1));
    const Value quotient = GRANARY_TRY(rest / extent);
    coordinates[axis] = rest - (quotient * extent);
    rest = quotient;
  }
  if (shape.size() == 1) return rest;
  coordinates[0] = rest;
  return Apply(Op::kConcat, coordinates);
}

Result<Value> FirstTrue(const Result<Value>& mask, int64_t axis) {
  const Value flags = GRANARY_TRY(mask);
  const Result<Value> none = Integer(*flags.builder, flags.shape[axis]);
  const Result<Value> candidates =
      Apply(Op::kSelect, {flags, IotaAlong(*flags.builder, flags.shape, axis), none});
  return Apply(Op::kMin, {Reduce(Op::kReduceMin, candidates, {axis}), none});
}

}  // namespace granary::frontend
