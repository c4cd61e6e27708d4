// Operators that rearrange or repeat a whole tensor.
#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>

#include "compiler/onnx/extents.h"
#include "compiler/onnx/operators.h"
#include "compiler/onnx/spelling.h"

namespace granary::onnx_import {
namespace {

Result<Value> ImportReshape(NodeReader& node) {
  const Value x = node.Input(0);
  const Ints from = x.extents();
  const Ints given = GRANARY_TRY(node.KnownInts(1, "shape"));
  const auto misfit = [&] {
    return Fail("cannot reshape [{}] into [{}]", Join(from, ", "), Join(given, ", "));
  };
  const bool zero_copies = !node.Flag("allowzero");
  Ints into = given;
  std::optional<size_t> inferred;
  for (size_t axis = 0; axis < into.size(); ++axis) {
    if (into[axis] == 0 && zero_copies) {
      if (axis >= from.size()) return misfit();
      into[axis] = from[axis];
    } else if (into[axis] == -1) {
      if (inferred) return misfit();
      inferred = axis;
      into[axis] = 1;
    }
  }
  const int64_t count = GRANARY_TRY(CountElements(from));
  const int64_t stated = GRANARY_TRY(CountElements(into));
  if (inferred ? stated == 0 || count % stated != 0 : stated != count) return misfit();
  if (inferred) into[*inferred] = count / stated;
  return Reshape(x, ToShape(into));
}

Result<Value> ImportFlatten(NodeReader& node) {
  const Value x = node.Input(0);
  const int64_t given = node.Int("axis", 1);
  const int64_t axis = given == x.rank() ? given : GRANARY_TRY(ResolveAxis(given, x.rank()));
  const std::span shape(x.shape);
  return Reshape(x, {ElementCount(shape.first(axis)), ElementCount(shape.subspan(axis))});
}

Result<Value> ImportSqueeze(NodeReader& node) {
  const Value x = node.Input(0);
  const std::optional<Ints> axes = GRANARY_TRY(node.IntsOf("axes", 1, 13));
  if (axes && !axes->empty()) return RemoveAxes(x, GRANARY_TRY(ResolveAxes(*axes, x.rank())));
  Shape shape = x.shape;
  std::erase(shape, Expr(1));
  // ONNX's shape inference then removes no axis, and ONNX Runtime removes them all.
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
  const Ints given = GRANARY_TRY(node.KnownInts(1, "shape"));
  GRANARY_TRY(CountElements(given));
  Shape shape = ToShape(given);
  if (shape.size() < x.shape.size()) shape.insert(shape.begin(), x.shape.size() - shape.size(), 1);
  const std::span shared = std::span(shape).last(x.shape.size());
  for (size_t axis = 0; axis < shared.size(); ++axis) {
    if (shared[axis] == 1) shared[axis] = x.shape[axis];
  }
  return Broadcast(x, shape);
}

Result<Value> ImportTile(NodeReader& node) {
  const Value x = node.Input(0);
  const Ints repeats = GRANARY_TRY(node.KnownInts(1, "repeats"));
  if (std::ssize(repeats) != x.rank()) {
    return Fail("it has {} repeats for rank {}", repeats.size(), x.rank());
  }
  GRANARY_TRY(CountElements(repeats));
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
  if (rank != 4) return Fail("the input has rank {} instead of 4", rank);
  const int64_t size = GRANARY_TRY(node.RequiredAttribute<int64_t>("blocksize"));
  if (size < 1 || size > kMaxBlockSize)
    return Fail("blocksize must be from 1 to {}", kMaxBlockSize);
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
  return Reshape(Transpose(blocks, {0, 3, 5, 1, 2, 4}),
                 {x.shape[0], x.shape[1] * (block * block), rows, columns});
}

constexpr auto kOperators = std::to_array<Operator>({
    {"DepthToSpace", 7, 1, ImportDepthToSpace},
    {"Expand", 8, 2, ImportExpand},
    {"Flatten", 7, 1, ImportFlatten},
    {"Reshape", 7, 2, ImportReshape},
    {"SpaceToDepth", 7, 1, ImportSpaceToDepth},
    {"Squeeze", 7, 1, ImportSqueeze},
    {"Tile", 7, 2, ImportTile},
    {"Transpose", 7, 1, ImportTranspose},
    {"Unsqueeze", 7, 1, ImportUnsqueeze},
});

}  // namespace

OperatorFamily ShapeOperators() { return {"Shapes", kOperators}; }

}  // namespace granary::onnx_import
