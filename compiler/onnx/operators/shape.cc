// Operators that rearrange or repeat a whole tensor.
#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/namesakes.h"
#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/symbolic.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"
#include "ir/expr/simplify.h"
#include "ir/expr/text.h"

namespace granary::onnx_import {
namespace {

// Resolves a shape that is run-time data, any of whose numbers may turn out to be 0 or -1.
Result<Shape> ResolveAtRunTime(const Value& x, const Shape& given, bool zero_copies) {
  GraphBuilder& builder = *x.builder;
  Shape shape;
  Expr inferred_count = 0;
  for (const Expr& number : given) {
    GRANARY_TRY(builder.Require(LessEqual(-1, number)));
    inferred_count = inferred_count + OneIfLess(number, 0);
    Expr stated = Greatest(number, 0 - number);  // The extent to infer counts as 1.
    if (zero_copies && shape.size() < x.shape.size()) {
      stated = Choose(Least(stated, 1), stated, x.shape[shape.size()]);
    } else if (zero_copies) {
      GRANARY_TRY(builder.Require(Less(0, stated)));
    }
    shape.push_back(GRANARY_TRY(builder.Alias(stated)));
  }
  const Expr product = ElementCount(shape);
  GRANARY_TRY(builder.Require(LessEqual(product, kMaxElements)));
  GRANARY_TRY(builder.Require(LessEqual(inferred_count, Min(product, 1))));
  const Expr rest = Quotient(ElementCount(x.shape), product);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = GRANARY_TRY(builder.Alias(Choose(OneIfLess(given[axis], 0), rest, shape[axis])));
  }
  return shape;
}

// Resolves the 0 and -1 in a shape of constants and symbolic extents. A symbolic extent is taken
// literally. If it turns out to be a 0 that would copy the input's extent, the run fails, which
// keeps that case out of every later shape.
Result<Shape> Resolve(const Value& x, Shape shape, bool zero_copies) {
  std::optional<size_t> inferred;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Expr& extent = shape[axis];
    if (extent == -1) {
      if (inferred) return Fail("only one extent can be inferred");
      inferred = axis;
      extent = 1;
    } else if (zero_copies && extent == 0) {
      if (axis >= x.shape.size()) return Mismatch("there is no extent {} to copy", axis);
      extent = x.shape[axis];
    } else if (zero_copies && axis < x.shape.size() && extent != x.shape[axis] &&
               !extent.AsInteger()) {
      GRANARY_TRY(x.builder->Require(Or(Less(0, extent), Equal(x.shape[axis], 0))));
    }
  }
  Ints fixed;
  for (const Expr& extent : shape) fixed.push_back(extent.AsInteger().value_or(1));
  GRANARY_TRY(CountElements(fixed));
  if (!inferred) return shape;
  const Expr count = ElementCount(x.shape);
  const Expr stated = ElementCount(shape);
  if (!ExactQuotient(count, stated)) GRANARY_TRY(x.builder->Require(Less(0, stated)));
  shape[*inferred] = Quotient(count, stated);
  return shape;
}

// Exporters read the leading extents of a new shape from another tensor. Where such an extent is a
// namesake of the input's own, the two must agree, or an extent to infer would divide one by the
// other.
Result<Value> AlignNamesakes(const Value& x, const Shape& given) {
  Shape shape = x.shape;
  for (size_t axis = 0; axis < std::min(shape.size(), given.size()); ++axis) {
    if (shape[axis] == given[axis]) continue;
    if (Namesakes(Equal(shape[axis], given[axis])).empty() ||
        std::ranges::contains(x.shape, given[axis])) {
      break;
    }
    shape[axis] = given[axis];
  }
  return EnsureShape(x, shape);
}

Result<Value> ImportReshape(NodeReader& node) {
  const Shape given = GRANARY_TRY(node.Integers(1, "shape"));
  const Value x = GRANARY_TRY(AlignNamesakes(node.Input(0), given));
  const bool zero_copies = !node.Flag("allowzero");
  const bool is_data = !node.builder.Elements(node.Input(1)) && !StaticExtents(given);
  const Result<Shape> shape =
      is_data ? ResolveAtRunTime(x, given, zero_copies) : Resolve(x, given, zero_copies);
  Result<Value> reshaped = shape ? Reshape(x, *shape) : std::unexpected(shape.error());
  if (reshaped) return reshaped;
  return Mismatch("cannot reshape {} into {}{}", Print(x.shape), Print(given),
                  shape ? "" : ": " + shape.error().message);
}

Result<Value> ImportFlatten(NodeReader& node) {
  const Value x = node.Input(0);
  const int64_t given = node.Int("axis", 1);
  const int64_t axis = given == x.rank() ? given : GRANARY_TRY(ResolveAxis(given, x.rank()));
  const std::span shape(x.shape);
  return Reshape(x, {ElementCount(shape.first(axis)), ElementCount(shape.subspan(axis))});
}

// Returns `shape` without its extents that are 1, and makes the run fail unless those are exactly
// `count` of the `open` axes, which are all that may or may not be 1.
Result<Shape> WithoutOnes(GraphBuilder& builder, const Shape& shape, const Ints& open,
                          int64_t count) {
  const bool is_definite = count == 0 || count == std::ssize(open);
  Shape kept;
  Shape is_kept;
  Expr ones = 0;
  for (const int64_t axis : AxisRange(0, std::ssize(shape))) {
    const Expr& extent = shape[axis];
    Expr is_one = extent == 1 ? 1 : 0;
    if (std::ranges::contains(open, axis)) {
      ones = ones + OneIfEqual(extent, 1);
      is_one = is_definite ? Expr(count == 0 ? 0 : 1) : OneIfEqual(extent, 1);
    }
    if (is_one == 1) continue;
    kept.push_back(extent);
    is_kept.push_back(1 - is_one);
  }
  const std::string origin = builder.origin;
  builder.origin = Format("{}, as {} of its symbolic extents must be 1", origin, count);
  GRANARY_TRY(builder.Require(Equal(ones, count)));
  builder.origin = origin;
  if (is_definite) return kept;

  // Each extent that stays goes to the slot after those that stayed before it.
  Shape slots(kept.size() - count, 0);
  Expr before = 0;
  for (size_t index = 0; index < kept.size(); ++index) {
    for (const int64_t slot : AxisRange(0, std::ssize(slots))) {
      const Expr lands_here = is_kept[index] * OneIfEqual(before, slot);
      slots[slot] = GRANARY_TRY(builder.Alias(Simplify(slots[slot] + (lands_here * kept[index]))));
    }
    before = GRANARY_TRY(builder.Alias(Simplify(before + is_kept[index])));
  }
  return slots;
}

Result<Value> ImportSqueeze(NodeReader& node) {
  const Value x = node.Input(0);
  const std::optional<Ints> axes = GRANARY_TRY(node.IntsOf("axes", 1, 13));
  if (axes && !axes->empty()) return RemoveAxes(x, GRANARY_TRY(ResolveAxes(*axes, x.rank())));
  Ints open = AxisRange(0, x.rank());
  std::erase_if(open, [&](int64_t axis) {
    return x.shape[axis].AsInteger() || CanProve(Less(1, x.shape[axis]));
  });
  // With an empty list, ONNX's shape inference removes no axis, and ONNX Runtime removes them all.
  const auto count = static_cast<int64_t>(axes ? 0 : node.Guess(open.size() + 1));
  const Shape shape = GRANARY_TRY(WithoutOnes(node.builder, x.shape, open, count));
  if (axes && shape != x.shape) return Fail("an empty list of axes has no agreed meaning");
  return Reshape(x, shape);
}

Result<Value> ImportUnsqueeze(NodeReader& node) {
  const Value x = node.Input(0);
  const std::optional<Ints> axes = GRANARY_TRY(node.IntsOf("axes", 1, 13));
  if (!axes) return Fail("its axes are missing");
  const int64_t rank = x.rank() + std::ssize(*axes);
  if (rank > kMaxRank) return Fail("rank {} is over the limit of {}", rank, kMaxRank);
  return InsertAxes(x, GRANARY_TRY(ResolveAxes(*axes, rank)));
}

Result<Value> ImportTranspose(NodeReader& node) {
  const Value x = node.Input(0);
  Ints reversed = AxisRange(0, x.rank());
  std::ranges::reverse(reversed);
  return Transpose(x, node.Attribute<Ints>("perm").value_or(reversed));
}

// The given shape broadcasts too: where it has 1, or no axis, the input's extent stays.
Result<Value> ImportExpand(NodeReader& node) {
  const Value x = node.Input(0);
  const Shape given = GRANARY_TRY(node.Extents(1, "shape"));
  const Shape shape = GRANARY_TRY(CommonShape(node.builder, x.shape, given));
  for (size_t axis = 0; axis < given.size(); ++axis) {
    const Expr& extent = shape[shape.size() - given.size() + axis];
    GRANARY_TRY(node.builder.Require(Or(Equal(given[axis], extent), Equal(given[axis], 1))));
  }
  return Broadcast(x, shape);
}

Result<Value> ImportTile(NodeReader& node) {
  const Value x = node.Input(0);
  const Shape repeats = GRANARY_TRY(node.Extents(1, "repeats"));
  if (std::ssize(repeats) != x.rank()) {
    return Mismatch("it has {} repeats for rank {}", repeats.size(), x.rank());
  }
  Value tiled = x;
  for (const int64_t axis : AxisRange(0, x.rank())) {
    if (repeats[axis] == 1) continue;
    Shape copies = tiled.shape;
    copies.insert(copies.begin() + axis, repeats[axis]);
    const Value repeated = GRANARY_TRY(Broadcast(InsertAxes(tiled, {axis}), copies));
    Shape merged = tiled.shape;
    merged[axis] = merged[axis] * repeats[axis];
    tiled = GRANARY_TRY(Reshape(repeated, merged));
  }
  return tiled;
}

Result<int64_t> BlockSize(NodeReader& node) {
  constexpr int64_t kMaxBlockSize = 1 << 10;
  const int64_t rank = node.Input(0).rank();
  if (rank != 4) return Mismatch("the input has rank {} instead of 4", rank);
  const int64_t size = GRANARY_TRY(node.RequiredAttribute<int64_t>("blocksize"));
  if (size < 1 || size > kMaxBlockSize)
    return Fail("blocksize {} is not supported, only 1 to {}", size, kMaxBlockSize);
  return size;
}

Result<Value> ImportDepthToSpace(NodeReader& node) {
  const Value x = node.Input(0);
  const int64_t block = GRANARY_TRY(BlockSize(node));
  const bool is_depth_last = GRANARY_TRY(node.Choice("mode", {"DCR", "CRD"})) == "DCR";
  const Expr& batch = x.shape[0];
  const Expr depth = FloorDiv(x.shape[1], block * block);
  const Expr& rows = x.shape[2];
  const Expr& columns = x.shape[3];
  const Result<Value> blocks =
      is_depth_last
          ? Transpose(Reshape(x, {batch, block, block, depth, rows, columns}), {0, 3, 4, 1, 5, 2})
          : Transpose(Reshape(x, {batch, depth, block, block, rows, columns}), {0, 1, 4, 2, 5, 3});
  return Reshape(blocks, {batch, depth, rows * block, columns * block});
}

Result<Value> ImportSpaceToDepth(NodeReader& node) {
  const Value x = node.Input(0);
  const int64_t block = GRANARY_TRY(BlockSize(node));
  const Expr rows = FloorDiv(x.shape[2], block);
  const Expr columns = FloorDiv(x.shape[3], block);
  const Result<Value> blocks = Reshape(x, {x.shape[0], x.shape[1], rows, block, columns, block});
  const bool is_depth_last =
      node.opset < 28 || GRANARY_TRY(node.Choice("mode", {"DCR", "CRD"})) == "DCR";
  return Reshape(Transpose(blocks, is_depth_last ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4}),
                 {x.shape[0], x.shape[1] * (block * block), rows, columns});
}

constexpr auto kOperators = std::to_array<Operator>({
    {"DepthToSpace", 6, 1, ImportDepthToSpace, "", ShortFloats::kKept},
    {"Expand", 8, 2, ImportExpand, "", ShortFloats::kKept},
    {"Flatten", 6, 1, ImportFlatten, "", ShortFloats::kKept},
    {"Reshape", 6, 2, ImportReshape,
     "an extent that follows from shapes is never -1, nor a 0 that copies another",
     ShortFloats::kKept},
    {"SpaceToDepth", 6, 1, ImportSpaceToDepth, "", ShortFloats::kKept},
    {"Squeeze", 6, 1, ImportSqueeze,
     "without axes, [it has one rank](#shapes-that-depend-on-the-run)", ShortFloats::kKept},
    {"Tile", 6, 2, ImportTile, "", ShortFloats::kKept},
    {"Transpose", 6, 1, ImportTranspose, "", ShortFloats::kKept},
    {"Unsqueeze", 6, 1, ImportUnsqueeze, "", ShortFloats::kKept},
});

}  // namespace

OperatorFamily ShapeOperators() { return {"Shapes", kOperators}; }

}  // namespace granary::onnx_import
