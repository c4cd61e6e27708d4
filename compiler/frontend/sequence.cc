#include "compiler/frontend/sequence.h"

#include <algorithm>
#include <span>
#include <utility>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/symbolic.h"
#include "ir/expr/simplify.h"
#include "ir/expr/text.h"

namespace granary::frontend {
namespace {

bool IsList(const Sequence& sequence) {
  return std::holds_alternative<std::monostate>(sequence.head);
}

Result<std::optional<PackedTensors>> HeadOf(const Sequence& sequence) {
  if (IsList(sequence)) return std::nullopt;
  if (const auto* packed = std::get_if<PackedTensors>(&sequence.head)) return *packed;
  return Fail("the sequence is read inside the loop that fills it");
}

const Expr& CountOf(const PackedTensors& packed) { return packed.shapes.shape[0]; }

// Returns the shape of all the tensors, if it is the same.
std::optional<Shape> SharedShape(const PackedTensors& packed) {
  Shape shape;
  for (const std::optional<Expr>& extent : packed.common) {
    if (!extent) return std::nullopt;
    shape.push_back(*extent);
  }
  return shape;
}

Result<PackedTensors> PackStacked(const Result<Value>& stacked) {
  const Value elements = GRANARY_TRY(Flat(stacked));
  const Shape shape(stacked->shape.begin() + 1, stacked->shape.end());
  const Value shapes = GRANARY_TRY(
      Broadcast(IntegerVector(*elements.builder, shape), {stacked->shape[0], std::ssize(shape)}));
  return PackedTensors{elements, shapes, {shape.begin(), shape.end()}};
}

Result<PackedTensors> JoinPacked(const std::vector<PackedTensors>& parts) {
  if (parts.empty()) return Mismatch("the sequence is empty");
  if (parts.size() == 1) return parts.front();

  PartialShape common = parts.front().common;
  std::vector<Operand> elements;
  std::vector<Operand> shapes;
  for (const PackedTensors& part : parts) {
    if (part.common.size() != common.size())
      return Fail("a sequence of tensors of several ranks is supported only at known positions");
    common = Meet(std::move(common), part.common);
    elements.emplace_back(part.elements);
    shapes.emplace_back(part.shapes);
  }
  return PackedTensors{GRANARY_TRY(Apply(Op::kConcat, elements)),
                       GRANARY_TRY(Apply(Op::kConcat, shapes)), common};
}

// Returns each tensor's extent along `axis`.
Result<Value> ExtentsAlong(const PackedTensors& packed, int64_t axis) {
  return Flat(SliceAxis(packed.shapes, 1, axis, 1));
}

Result<Expr> ReduceToExtent(Op op, const Result<Value>& vector) {
  return GRANARY_TRY(vector).builder->Extent(GRANARY_TRY(Reduce(op, vector, {0})));
}

// Returns the extent along `axis`, and makes the run fail unless all the tensors have it.
Result<Expr> AgreedExtent(const PackedTensors& packed, int64_t axis) {
  if (const std::optional<Expr>& extent = packed.common[axis]) return *extent;
  const Result<Value> extents = ExtentsAlong(packed, axis);
  Expr greatest = GRANARY_TRY(ReduceToExtent(Op::kReduceMax, extents));
  const Expr least = GRANARY_TRY(ReduceToExtent(Op::kReduceMin, extents));
  GRANARY_TRY(packed.shapes.builder->Require(Equal(least, greatest)));
  return greatest;
}

// Returns the number of elements before the tensor at `position`, which may be the end.
Result<Expr> OffsetOf(const PackedTensors& packed, const Expr& position) {
  if (const std::optional<Shape> shape = SharedShape(packed))
    return position * ElementCount(*shape);
  const Result<Value> before = SliceAxis(packed.shapes, 0, 0, position);
  return ReduceToExtent(Op::kReduceSum, Reduce(Op::kReduceProduct, before, {1}));
}

// Returns `position` counted from the start, where it must be below `limit`.
Result<Expr> Resolve(GraphBuilder& builder, const Expr& position, const Expr& length,
                     const Expr& limit) {
  const Expr resolved = Simplify(position + (length * OneIfLess(position, 0)));
  if (!builder.Require(LessEqual(0, resolved)) || !builder.Require(Less(resolved, limit))) {
    return Mismatch("position {} is out of range for {} tensors", Print(position), Print(length));
  }
  return builder.Alias(resolved);
}

// Returns the tensors from `begin` up to `end`.
Result<Sequence> Subsequence(const Sequence& sequence, const Expr& begin, const Expr& end) {
  if (const auto range = StaticExtents(Shape{begin, end}); range && IsList(sequence)) {
    const auto start = sequence.tail.begin();
    return Sequence{.tail = {start + range->front(), start + range->back()}};
  }
  PackedTensors packed = GRANARY_TRY(Pack(sequence));
  const Expr first = GRANARY_TRY(OffsetOf(packed, begin));
  const Expr last = GRANARY_TRY(OffsetOf(packed, end));
  packed.elements = GRANARY_TRY(SliceAxis(packed.elements, 0, first, last - first));
  packed.shapes = GRANARY_TRY(SliceAxis(packed.shapes, 0, begin, end - begin));
  return Sequence{packed};
}

// Think of a tensor of shape `whole` as rows that hold its axes after `axis`, and cut it along
// `axis` into pieces of `sizes`. This returns where each row lies once the pieces are packed.
Result<Value> PackedRows(const Shape& whole, int64_t axis, const Value& sizes) {
  GraphBuilder& builder = *sizes.builder;
  const Expr& extent = whole[axis];
  const Expr outer = ElementCount(std::span(whole).first(axis));
  const Result<Value> ends = Apply(Op::kCumulativeSum, {sizes});
  const Result<Value> borders =
      ScatterAt(Op::kScatterAdd, Broadcast(Integer(builder, 0), {extent + 1}), 1, ends,
                Broadcast(Integer(builder, 1), sizes.shape));
  const Result<Value> piece =
      SliceAxis(GRANARY_TRY(Apply(Op::kCumulativeSum, {borders})), 0, 0, extent);
  const Result<Value> start = Take(ends - sizes, piece);
  const Result<Value> within = (AlongAxis(Iota(builder, outer), 0, 2) * Take(sizes, piece)) +
                               (Iota(builder, extent) - start);
  return Flat((start * Integer(builder, outer)) + within);
}

Result<Value> AsRows(const Value& x, const Shape& whole, int64_t axis) {
  const std::span shape(whole);
  return Reshape(x, {ElementCount(shape.first(axis + 1)), ElementCount(shape.subspan(axis + 1))});
}

// Returns the tensors for Stack or Concatenate, and makes the run fail if there are none.
Result<PackedTensors> PackSome(const Sequence& sequence) {
  PackedTensors packed = GRANARY_TRY(Pack(sequence));
  GRANARY_TRY(packed.shapes.builder->Require(Less(0, CountOf(packed))));
  return packed;
}

}  // namespace

PartialShape Meet(PartialShape a, const PartialShape& b) {
  for (size_t axis = 0; axis < a.size(); ++axis) {
    if (a[axis] != b[axis]) a[axis].reset();
  }
  return a;
}

Result<PackedTensors> Pack(const Sequence& sequence) {
  std::vector<PackedTensors> parts;
  if (const auto head = GRANARY_TRY(HeadOf(sequence))) parts.push_back(*head);
  for (const Value& tensor : sequence.tail)
    parts.push_back(GRANARY_TRY(PackStacked(InsertAxes(tensor, {0}))));
  return JoinPacked(parts);
}

Result<Sequence> Unstack(const Result<Value>& x) { return Sequence{GRANARY_TRY(PackStacked(x))}; }

Result<Sequence> Split(const Value& x, int64_t axis, const Result<Value>& sizes) {
  GraphBuilder& builder = *x.builder;
  // The two sums are equal only if no size is negative.
  for (const Result<Value>& terms : {sizes, Apply(Op::kAbs, {sizes})}) {
    const Expr total = GRANARY_TRY(ReduceToExtent(Op::kReduceSum, terms));
    GRANARY_TRY(builder.Require(Equal(total, x.shape[axis])));
  }
  const Result<Value> rows = AsRows(x, x.shape, axis);
  const Result<Value> is_cut = Apply(Op::kEqual, {Iota(builder, x.rank()), Integer(builder, axis)});
  PackedTensors packed = {
      GRANARY_TRY(Flat(ScatterAt(Op::kScatter, rows, 1, PackedRows(x.shape, axis, *sizes), rows))),
      GRANARY_TRY(
          Apply(Op::kSelect, {is_cut, AlongAxis(sizes, 0, 2), IntegerVector(builder, x.shape)})),
      {x.shape.begin(), x.shape.end()}};
  packed.common[axis].reset();
  return Sequence{packed};
}

Result<Value> Stack(const Sequence& sequence, int64_t axis) {
  if (IsList(sequence)) {
    Sequence lifted;
    for (const Value& tensor : sequence.tail) {
      const int64_t position = GRANARY_TRY(ResolveAxis(axis, tensor.rank() + 1));
      lifted.tail.push_back(GRANARY_TRY(InsertAxes(tensor, {position})));
    }
    return Concatenate(lifted, axis);
  }
  const PackedTensors packed = GRANARY_TRY(PackSome(sequence));
  const int64_t rank = std::ssize(packed.common);
  Shape shape = {CountOf(packed)};
  for (const int64_t own : AxisRange(0, rank))
    shape.push_back(GRANARY_TRY(AgreedExtent(packed, own)));
  Ints order = AxisRange(1, rank + 1);
  order.insert(order.begin() + GRANARY_TRY(ResolveAxis(axis, rank + 1)), 0);
  return Transpose(Reshape(packed.elements, shape), order);
}

Result<Value> Concatenate(const Sequence& sequence, int64_t axis) {
  if (IsList(sequence) && !sequence.tail.empty()) {
    return Apply(Op::kConcat, {sequence.tail.begin(), sequence.tail.end()},
                 {.axis = GRANARY_TRY(ResolveAxis(axis, sequence.tail.front().rank()))});
  }
  const PackedTensors packed = GRANARY_TRY(PackSome(sequence));
  axis = GRANARY_TRY(ResolveAxis(axis, std::ssize(packed.common)));
  if (packed.common[axis]) {
    const Value stacked = GRANARY_TRY(Stack({packed}, axis));
    Shape shape = stacked.shape;
    shape[axis] = shape[axis] * shape[axis + 1];
    shape.erase(shape.begin() + axis + 1);
    return Reshape(stacked, shape);
  }
  const Value sizes = GRANARY_TRY(ExtentsAlong(packed, axis));
  Shape shape;
  for (const int64_t own : AxisRange(0, std::ssize(packed.common))) {
    shape.push_back(GRANARY_TRY(own == axis ? ReduceToExtent(Op::kReduceSum, sizes)
                                            : AgreedExtent(packed, own)));
  }
  return Reshape(Take(AsRows(packed.elements, shape, axis), PackedRows(shape, axis, sizes)), shape);
}

Result<Expr> LengthOf(const Sequence& sequence) {
  const std::optional<PackedTensors> head = GRANARY_TRY(HeadOf(sequence));
  return Simplify((head ? CountOf(*head) : 0) + std::ssize(sequence.tail));
}

Result<Value> TensorAt(GraphBuilder& builder, const Sequence& sequence, const Expr& position) {
  const Values& tail = sequence.tail;
  if (const auto known = position.AsInteger(); known && *known < 0 && *known >= -std::ssize(tail))
    return *(tail.end() + *known);
  const Expr length = GRANARY_TRY(LengthOf(sequence));
  const Expr at = GRANARY_TRY(Resolve(builder, position, length, length));
  if (const auto known = at.AsInteger(); known && IsList(sequence)) return tail[*known];

  const PackedTensors packed = GRANARY_TRY(Pack(sequence));
  if (const std::optional<Shape> shape = SharedShape(packed)) {
    const Value stacked = GRANARY_TRY(Reshape(packed.elements, ConcatShapes({{length}, *shape})));
    return Reshape(SliceAxis(stacked, 0, at, 1), *shape);
  }
  const Value row = GRANARY_TRY(Take(packed.shapes, Integer(builder, at)));
  Shape shape;
  for (const std::optional<Expr>& extent : packed.common) {
    shape.push_back(
        extent ? *extent
               : GRANARY_TRY(builder.Extent(GRANARY_TRY(SliceAxis(row, 0, std::ssize(shape), 1)))));
  }
  const Expr offset = GRANARY_TRY(OffsetOf(packed, at));
  return Reshape(SliceAxis(packed.elements, 0, offset, ElementCount(shape)), shape);
}

Result<Sequence> Append(Sequence first, const Sequence& second) {
  if (!IsList(second)) {
    if (IsList(first) && first.tail.empty()) return second;
    const PackedTensors a = GRANARY_TRY(Pack(first));
    const PackedTensors b = GRANARY_TRY(Pack({second.head}));
    first = {GRANARY_TRY(JoinPacked({a, b}))};
  }
  first.tail.append_range(second.tail);
  return first;
}

Result<Sequence> Insert(const Sequence& sequence, const Expr& position, const Value& tensor) {
  const Expr length = GRANARY_TRY(LengthOf(sequence));
  const Expr at = GRANARY_TRY(Resolve(*tensor.builder, position, length, length + 1));
  if (at == length || length == 0) return Append(sequence, {.tail = {tensor}});
  Sequence before = GRANARY_TRY(Subsequence(sequence, 0, at));
  before.tail.push_back(tensor);
  return Append(std::move(before), GRANARY_TRY(Subsequence(sequence, at, length)));
}

Result<Sequence> Erase(GraphBuilder& builder, const Sequence& sequence, const Expr& position) {
  const Expr length = GRANARY_TRY(LengthOf(sequence));
  const Expr at = GRANARY_TRY(Resolve(builder, position, length, length));
  Sequence before = GRANARY_TRY(Subsequence(sequence, 0, at));
  return Append(std::move(before), GRANARY_TRY(Subsequence(sequence, at + 1, length)));
}

}  // namespace granary::frontend
