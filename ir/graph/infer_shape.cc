#include "ir/graph/infer_shape.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <ranges>

#include "ir/expr/simplify.h"
#include "ir/expr/text.h"
#include "ir/graph/attention.h"
#include "ir/graph/block_coding.h"
#include "ir/graph/infer.h"
#include "ir/graph/text.h"
#include "ir/graph/tree_ensemble.h"

namespace granary {
namespace {

using Inputs = std::span<const StructInfo>;

// This limit keeps the product of a window, a step or a dilation with an extent from overflowing.
constexpr int64_t kMaxWindow = int64_t{1} << 20;
// An extent that does not simplify may double in size with each node, so its size is limited.
constexpr int kMaxExtentParts = 1 << 16;

// Returns whether a < b is provable. It is false where the outcome depends on a variable.
bool IsBelow(const Expr& a, const Expr& b) { return Simplify(Less(a, b)).AsInteger() == 1; }

bool Differ(const Expr& a, const Expr& b) { return IsBelow(a, b) || IsBelow(b, a); }

// Checks the bounds of a constant. A symbolic value passes.
bool IsWithin(const Expr& value, int64_t least, int64_t most) {
  const int64_t known = value.AsInteger().value_or(least);
  return known >= least && known <= most;
}

template <typename Range>
bool AreWithin(const Range& values, int64_t count, int64_t least, int64_t most) {
  return std::ssize(values) == count && std::ranges::all_of(values, [&](const Expr& value) {
           return IsWithin(value, least, most);
         });
}

// Returns whether `expr` is at most `levels` deep and has at most `parts` nodes. It subtracts the
// nodes that it visits from `parts`.
bool Fits(const Expr& expr, int levels, int& parts) {
  if (levels == 0 || parts == 0) return false;
  --parts;
  return std::ranges::all_of(expr.operands(),
                             [&](const Expr& each) { return Fits(each, levels - 1, parts); });
}

Status CheckLimits(const Shape& shape) {
  if (std::ssize(shape) > kMaxRank) {
    return Fail("rank {} is above the limit of {}", shape.size(), kMaxRank);
  }
  int64_t count = 1;
  for (const Expr& extent : shape) {
    // Kernels are sent to tasks as text, so the parser must be able to read their extents.
    if (int parts = kMaxExtentParts; !Fits(extent, TokenReader::kMaxDepth, parts))
      return Fail("a symbolic extent is too complex");
    const int64_t known = extent.AsInteger().value_or(1);
    if (known < 0) return Fail("shape {} has a negative extent", Print(shape));
    if (known > kMaxElements / count) {
      return Fail("shape {} is above the limit of {} elements", Print(shape), kMaxElements);
    }
    count *= std::max<int64_t>(known, 1);
  }
  return {};
}

Status CheckAxis(int64_t axis, const StructInfo& input) {
  if (axis < 0 || axis >= input.rank()) return Fail("{} has no axis {}", Print(input), axis);
  return {};
}

Result<Shape> DataShape(const TensorData& data) {
  Shape shape = ToShape(data.shape);
  GRANARY_TRY(CheckLimits(shape));
  if (data.is_packed || ElementCount(shape) * ByteSize(data.dtype) != std::ssize(data.bytes.view)) {
    return Fail("{} bytes do not fill {}{}", data.bytes.view.size(), Name(data.dtype),
                Print(shape));
  }
  return shape;
}

Result<Shape> ElementwiseShape(Inputs inputs) {
  Shape shape;
  for (const StructInfo& input : inputs) shape = GRANARY_TRY(BroadcastShapes(shape, input.shape));
  return shape;
}

Status CheckBroadcastsTo(const Shape& from, const Shape& into) {
  if (BroadcastShapes(from, into).value_or(from) != into) {
    return Fail("cannot broadcast {} to {}", Print(from), Print(into));
  }
  return {};
}

Result<Shape> BroadcastShape(const Shape& from, const Shape& into) {
  const auto may_fit = [](const Expr& a, const Expr& b) { return !Differ(a, b) || !Differ(a, 1); };
  if (from.size() > into.size() ||
      !std::equal(from.rbegin(), from.rend(), into.rbegin(), may_fit)) {
    return Fail("cannot broadcast {} to {}", Print(from), Print(into));
  }
  return into;
}

Result<Shape> TransposeShape(const Shape& input, const std::vector<int64_t>& axes) {
  std::vector<int64_t> in_order(input.size());
  std::ranges::iota(in_order, 0);
  if (!std::ranges::is_permutation(axes, in_order)) {
    return Fail("[{}] is no order of the axes of {}", Join(axes, ", "), Print(input));
  }
  Shape shape;
  for (const int64_t axis : axes) shape.push_back(input[axis]);
  return shape;
}

Result<Shape> SliceShape(const Shape& input, const Attributes& slice) {
  const int64_t rank = std::ssize(input);
  if (std::ssize(slice.shape) != rank || std::ssize(slice.starts) != rank ||
      std::ssize(slice.steps) != rank) {
    return Fail("a slice of {} needs a start, a step and an extent for each axis", Print(input));
  }
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t count = slice.shape[axis].AsInteger().value_or(1);
    if (slice.shape[axis] == 0) continue;
    if (!slice.shape[axis].AsInteger()) {  // The slice may be empty at run time.
      if (IsWithin(slice.steps[axis], -kMaxElements, kMaxElements)) continue;
      return Fail("the slice's step on axis {} is above the limit of {}", axis, kMaxElements);
    }
    const int64_t reach = kMaxElements / count;
    const Expr first = slice.starts[axis];
    const Expr last = first + (slice.shape[axis] - 1) * slice.steps[axis];
    if ((count > 1 && !IsWithin(slice.steps[axis], -2 * reach, 2 * reach)) ||
        !IsWithin(first, 0, kMaxElements) || IsBelow(last, 0) ||
        IsBelow(input[axis], Max(first, last) + 1)) {
      return Fail("the slice leaves axis {} of {}", axis, Print(input));
    }
  }
  return slice.shape;
}

Result<Shape> ConcatShape(Inputs inputs, int64_t axis) {
  GRANARY_TRY(CheckAxis(axis, inputs[0]));
  Shape shape = inputs[0].shape;
  for (const StructInfo& input : inputs.subspan(1)) {
    GRANARY_TRY(CheckAxis(axis, input));
    Shape others = input.shape;
    others[axis] = shape[axis];
    if (others != shape) {
      return Fail("cannot join {} and {} on axis {}", Print(inputs[0]), Print(input), axis);
    }
    shape[axis] = Simplify(shape[axis] + input.shape[axis]);
  }
  return shape;
}

Result<Shape> PadShape(Inputs inputs, const Attributes& pad) {
  Shape shape = inputs[0].shape;
  if (inputs[1].rank() != 0) return Fail("the fill must be a scalar, not {}", Print(inputs[1]));
  if (!AreWithin(pad.before, inputs[0].rank(), 0, kMaxElements) ||
      !AreWithin(pad.after, inputs[0].rank(), 0, kMaxElements)) {
    return Fail("cannot pad {} by {} and {}", Print(shape), Print(pad.before), Print(pad.after));
  }
  for (size_t i = 0; i < shape.size(); ++i) shape[i] = pad.before[i] + shape[i] + pad.after[i];
  return shape;
}

Result<Shape> GatherShape(Op op, const StructInfo& data, const StructInfo& indices, int64_t axis) {
  GRANARY_TRY(CheckAxis(axis, data));
  const auto mismatch = [&] {
    return Fail("indices {} do not suit {} at axis {}", Print(indices), Print(data), axis);
  };
  Shape shape = indices.shape;
  int64_t depth = 1;
  if (op == Op::kGatherElements) {
    if (indices.rank() != data.rank()) return mismatch();
    for (int64_t i = 0; i < data.rank(); ++i) {
      if (i != axis && IsBelow(data.shape[i], shape[i])) return mismatch();
    }
  } else {
    if (op == Op::kGather) {
      shape.insert(shape.begin(), data.shape.begin(), data.shape.begin() + axis);
    } else {
      if (indices.rank() <= axis) return mismatch();
      depth = shape.back().AsInteger().value_or(0);
      shape.pop_back();
      if (depth < 1 || axis + depth > data.rank() ||
          !std::equal(shape.begin(), shape.begin() + axis, data.shape.begin())) {
        return mismatch();
      }
    }
    shape.insert(shape.end(), data.shape.begin() + axis + depth, data.shape.end());
  }
  // Empty data has no valid index, and no element 0 for a faulting index to read.
  if (ElementCount(data.shape) == 0 && IsBelow(0, ElementCount(shape))) return mismatch();
  return shape;
}

Result<Shape> ReduceShape(const StructInfo& input, const std::vector<int64_t>& axes) {
  if (std::ranges::adjacent_find(axes, std::greater_equal()) != axes.end()) {
    return Fail("axes [{}] do not rise", Join(axes, ", "));
  }
  Shape shape = input.shape;
  for (const int64_t axis : axes) {
    GRANARY_TRY(CheckAxis(axis, input));
    shape[axis] = 1;
  }
  return shape;
}

Result<Shape> WindowShape(const StructInfo& input, std::span<const Expr> window,
                          const Attributes& slide) {
  const int64_t spatial = input.rank() - 2;
  if (spatial < 1 || !AreWithin(window, spatial, 1, kMaxWindow) ||
      !AreWithin(slide.steps, spatial, 1, kMaxWindow) ||
      !AreWithin(slide.dilations, spatial, 1, kMaxWindow) ||
      !AreWithin(slide.before, spatial, 0, kMaxWindow) ||
      !AreWithin(slide.after, spatial, 0, kMaxWindow)) {
    return Fail("the window, strides, dilations or pads do not suit {}", Print(input));
  }
  Shape shape = input.shape;
  for (int64_t i = 0; i < spatial; ++i)
    shape[i + 1] = slide.before[i] + shape[i + 1] + slide.after[i];
  GRANARY_TRY(CheckLimits(shape));
  for (int64_t i = 0; i < spatial; ++i) {
    const Expr padded = shape[i + 1];
    const Expr span = (window[i] - 1) * slide.dilations[i] + 1;
    if (IsBelow(padded, span))
      return Fail("window {} is larger than {}", Print(window), Print(input));
    shape[i + 1] = FloorDiv(padded - span, slide.steps[i]) + 1;
  }
  return shape;
}

Result<Shape> ConvShape(const StructInfo& input, const StructInfo& filter, const Attributes& conv) {
  const int64_t rank = input.rank();
  if (rank < 3 || filter.rank() != rank || !IsWithin(conv.groups, 1, kMaxWindow) ||
      Simplify(filter.shape[rank - 2] * conv.groups) != input.shape.back() ||
      Simplify(FloorMod(filter.shape.back(), conv.groups)) != 0) {
    return Fail("filter {} does not suit {} in {} groups", Print(filter), Print(input),
                conv.groups);
  }
  Shape shape = GRANARY_TRY(WindowShape(input, std::span(filter.shape).first(rank - 2), conv));
  shape.back() = filter.shape.back();
  return shape;
}

Result<Shape> IntoTilesShape(const StructInfo& input, const StructInfo& matrix,
                             const Attributes& slide) {
  if (input.rank() != 4 || matrix.shape != ToShape(slide.window) ||
      !std::ranges::equal(slide.window, std::views::reverse(slide.window))) {
    return Fail("{} does not suit the tiles of {}", Print(matrix), Print(input));
  }
  Shape shape = matrix.shape;
  shape.append_range(GRANARY_TRY(WindowShape(input, matrix.shape, slide)));
  return shape;
}

Result<Shape> FromTilesShape(Inputs inputs, const Attributes& slide) {
  const StructInfo& tiles = inputs[0];
  const StructInfo& matrix = inputs[1];
  StructInfo filter = inputs[4];
  if (filter.rank() != 4 || slide.groups != 1) return Fail("{} is no dense filter", Print(filter));
  std::ranges::rotate(filter.shape, filter.shape.begin() + 1);
  Shape image = GRANARY_TRY(ConvShape(inputs[3], filter, slide));
  for (Expr& extent : image) extent = Simplify(extent);
  GRANARY_TRY(CheckBroadcastsTo(inputs[2].shape, image));
  if (matrix.rank() == 2 && IsBelow(0, matrix.shape[0])) {
    const auto along = [&](size_t axis) { return Simplify(CeilDiv(image[axis], matrix.shape[0])); };
    const Expr& side = matrix.shape[1];
    const Shape needed{side, side, image[0], along(1), along(2), image[3]};
    if (std::ranges::equal(tiles.shape, needed, std::not_fn(Differ))) return image;
  }
  return Fail("{} does not make {} of {}", Print(matrix), Print(image), Print(tiles));
}

std::span<const Expr> BatchAxes(const Shape& shape) {
  return std::span(shape).first(shape.size() - 2);
}

Result<Shape> MatMulShape(const Shape& a, const Shape& b) {
  if (a.size() < 2 || b.size() < 2 || a.back() != b[b.size() - 2]) {
    return Fail("cannot multiply {} by {}", Print(a), Print(b));
  }
  Shape shape = GRANARY_TRY(BroadcastShapes(BatchAxes(a), BatchAxes(b)));
  shape.push_back(a[a.size() - 2]);
  shape.push_back(b.back());
  return shape;
}

// Returns the shape that the keys or values would have with one head for each query head.
Result<Shape> WithRepeatedHeads(const StructInfo& input, const Shape& queries, int64_t groups) {
  Shape shape = input.shape;
  if (shape.size() > 2) shape.end()[-3] = Simplify(shape.end()[-3] * groups);
  if (shape.size() != queries.size() || shape.size() < (groups > 1 ? 3 : 2) ||
      !std::ranges::equal(BatchAxes(shape), BatchAxes(queries))) {
    return Fail("the batch axes of {} and {} differ", Print(input.shape), Print(queries));
  }
  return shape;
}

Result<Shape> AttentionShape(Inputs inputs, const Attributes& attributes) {
  const auto& window = attributes.window;
  if (!IsWithin(attributes.groups, 1, kMaxWindow) || !std::isfinite(attributes.softcap) ||
      (!window.empty() && !AreWithin(window, 2, kUnboundedWindow, kMaxElements))) {
    return Fail("the groups, the cap or the window are out of range");
  }
  const Shape& queries = inputs[0].shape;
  const Shape keys = GRANARY_TRY(WithRepeatedHeads(inputs[1], queries, attributes.groups));
  const Shape values = GRANARY_TRY(WithRepeatedHeads(inputs[2], queries, attributes.groups));
  const Shape scores = GRANARY_TRY(MatMulShape(queries, keys));
  GRANARY_TRY(CheckLimits(scores));

  const auto [bias, scale, offset, length, sink, mask, fill] =
      *AttentionInputs::Of(attributes, inputs.size());
  for (const std::optional<size_t> position : {bias, mask, fill}) {
    if (position) GRANARY_TRY(CheckBroadcastsTo(inputs[*position].shape, scores));
  }
  if (scale) GRANARY_TRY(CheckBroadcastsTo(inputs[*scale].shape, Shape(scores.size(), 1)));
  Shape rows = scores;
  rows.back() = 1;
  if (sink) GRANARY_TRY(CheckBroadcastsTo(inputs[*sink].shape, rows));
  Shape sequences = inputs[1].shape;
  sequences.end()[-2] = sequences.back() = 1;
  if (attributes.groups > 1) sequences.end()[-3] = 1;
  for (const std::optional<size_t> position : {offset, length}) {
    if (position) GRANARY_TRY(CheckBroadcastsTo(inputs[*position].shape, sequences));
  }
  return MatMulShape(scores, values);
}

Result<Shape> ScatterShape(Inputs inputs) {
  const Shape& shape = inputs[0].shape;
  if (shape.size() != 2 || inputs[1].rank() != 1 ||
      inputs[2].shape != Shape{inputs[1].shape[0], shape[1]}) {
    return Fail("cannot scatter {} into {} at {}", Print(inputs[2]), Print(inputs[0]),
                Print(inputs[1]));
  }
  if (shape[0] == 0 && IsBelow(0, inputs[1].shape[0]))
    return Fail("{} has no rows", Print(inputs[0]));
  return shape;
}

Result<Shape> TopKShape(const StructInfo& input, const Attributes& top) {
  GRANARY_TRY(CheckAxis(top.axis, input));
  Shape shape = input.shape;
  if (top.shape.size() != 1 || IsBelow(shape[top.axis], top.shape[0]))
    return Fail("cannot take the top {} along axis {} of {}", Print(top.shape), top.axis,
                Print(input));
  shape[top.axis] = top.shape[0];
  return shape;
}

Result<Shape> PicksShape(Inputs inputs, const Shape& limit) {
  const Shape& scores = inputs[1].shape;
  if (scores.size() != 3 || inputs[0].shape != Shape{scores[0], scores[2], 4} ||
      inputs[2].shape != scores || inputs[3].rank() != 0 || limit.size() != 1) {
    return Fail("cannot pick {} of {} by {}", Print(limit), Print(inputs[0]), Print(inputs[1]));
  }
  return Shape{scores[0], scores[1], limit[0]};
}

Result<Shape> FftShape(const Shape& input, const Shape& roots) {
  if (input.size() != 3 || input[1] != 2 || roots != Shape{2, input[2]} ||
      !std::has_single_bit(static_cast<uint64_t>(input[2].AsInteger().value_or(1)))) {
    return Fail("cannot transform {} with roots {}", Print(input), Print(roots));
  }
  return input;
}

Result<Shape> DequantizeShape(Inputs inputs, const Attributes& attributes) {
  const Shape& shape = attributes.shape;
  const int64_t bits = attributes.bits;
  GRANARY_TRY(CheckAxis(attributes.axis, StructInfo::Tensor(DType::kF32, shape)));
  if (!IsWithin(attributes.block, 1, kMaxElements))
    return Fail("a block cannot have {} codes", attributes.block);
  if (bits != 0 && bits != 2 && bits != 4) return Fail("cannot unpack codes of {} bits", bits);
  const BlockCoding coding(attributes, inputs[2].dtype);
  if (inputs[0].shape != coding.ShapeOf(coding.codes))
    return Fail("{} does not hold the codes of {}", Print(inputs[0]), Print(shape));
  GRANARY_TRY(CheckBroadcastsTo(inputs[1].shape, coding.ShapeOf(coding.scales)));
  GRANARY_TRY(CheckBroadcastsTo(inputs[2].shape, coding.ShapeOf(coding.zero_points)));
  if (inputs.size() > 3 && inputs[3].shape != Shape{int64_t{1} << (bits == 0 ? 8 : bits)})
    return Fail("a codebook needs an entry for each code");
  return shape;
}

Result<Shape> QuantizedMatMulShape(Inputs inputs, const Attributes& attributes) {
  const Shape right = GRANARY_TRY(DequantizeShape(inputs.subspan(1), attributes));
  if (!BlockCoding(attributes, inputs[3].dtype).Int8Group())
    return Fail("these blocks do not suit a product of bytes");
  Shape shape = inputs[0].shape;
  if (shape.empty() || shape.back() != right[0])
    return Fail("cannot multiply {} by {}", Print(shape), Print(right));
  shape.back() = right[1];
  return shape;
}

Result<Shape> TreesShape(Inputs inputs, const Shape& shape) {
  using namespace tree_ensemble;
  if (std::ranges::any_of(inputs, [](const StructInfo& input) {
        return input.rank() == 0 || input.shape.back() == 0;
      })) {
    return Fail("a scalar or an empty table holds no trees");
  }
  const auto length = [&](size_t input) { return inputs[input].shape.front(); };
  const bool fits = inputs[kRows].rank() == 2 && shape.size() == 2 && shape[0] == length(kRows) &&
                    inputs[kTrees].shape == Shape{length(kTrees), kTreeColumns} &&
                    inputs[kNodes].shape == Shape{length(kNumbers), kNodeColumns} &&
                    inputs[kVotes].shape == Shape{length(kWeights), kVoteColumns} &&
                    inputs[kNumbers].rank() == 1 && inputs[kWeights].rank() == 1;
  if (!fits) return Fail("the tables do not describe trees that give {}", Print(shape));
  return shape;
}

Result<Shape> ApplyRule(const Node& node, Inputs inputs) {
  const Attributes attributes = GRANARY_TRY(SimplifiedAttributes(node));
  GRANARY_TRY(CheckLimits(attributes.shape));
  switch (node.op) {
    case Op::kParameter:
      return attributes.shape;
    case Op::kConstant:
    case Op::kWeight:
      return DataShape(node.data);
    case Op::kIota:
      if (attributes.shape.size() != 1) return Fail("iota makes a vector");
      return attributes.shape;
    case Op::kIntegers:
      return Shape{std::ssize(attributes.values)};
    case Op::kReshape:
      if (Differ(ElementCount(attributes.shape), ElementCount(inputs[0].shape))) {
        return Fail("cannot reshape {} to {}", Print(inputs[0].shape), Print(attributes.shape));
      }
      return attributes.shape;
    case Op::kTranspose:
      return TransposeShape(inputs[0].shape, attributes.axes);
    case Op::kBroadcast:
      return BroadcastShape(inputs[0].shape, attributes.shape);
    case Op::kSlice:
      return SliceShape(inputs[0].shape, attributes);
    case Op::kConcat:
      return ConcatShape(inputs, attributes.axis);
    case Op::kPad:
      return PadShape(inputs, attributes);
    case Op::kGather:
    case Op::kGatherElements:
    case Op::kGatherNd:
      return GatherShape(node.op, inputs[0], inputs[1], attributes.axis);
    case Op::kDequantize:
      return DequantizeShape(inputs, attributes);
    case Op::kReduceSum:
    case Op::kReduceProduct:
    case Op::kReduceMin:
    case Op::kReduceMax:
    case Op::kReduceMean:
      return ReduceShape(inputs[0], attributes.axes);
    case Op::kMaxPool:
    case Op::kSumPool:
      return WindowShape(inputs[0], ToShape(attributes.window), attributes);
    case Op::kIntoTiles:
      return IntoTilesShape(inputs[0], inputs[1], attributes);
    case Op::kFromTiles:
      return FromTilesShape(inputs, attributes);
    case Op::kSoftmax:
    case Op::kLayerNorm:
    case Op::kRmsNorm:
    case Op::kCumulativeSum:
    case Op::kCumulativeProduct:
    case Op::kCumulativeLogSumExp:
    case Op::kArgSort:
      GRANARY_TRY(CheckAxis(attributes.axis, inputs[0]));
      return inputs[0].shape;
    case Op::kArgTopK:
      return TopKShape(inputs[0], attributes);
    case Op::kSearchSorted:
      if (inputs[0].rank() != 2 || inputs[1].rank() != 2 ||
          inputs[0].shape[0] != inputs[1].shape[0])
        return Fail("cannot search for {} in {}", Print(inputs[1]), Print(inputs[0]));
      return inputs[1].shape;
    case Op::kTrueIndices:
      if (inputs[0].rank() != 1 || attributes.shape.size() != 1)
        return Fail("true_indices takes a vector and makes one");
      return attributes.shape;
    case Op::kPickBoxes:
      return PicksShape(inputs, attributes.shape);
    case Op::kFft:
      return FftShape(inputs[0].shape, inputs[1].shape);
    case Op::kDeterminant:
      if (inputs[0].rank() != 3 || inputs[0].shape[1] != inputs[0].shape[2])
        return Fail("{} holds no square matrices", Print(inputs[0]));
      return Shape{inputs[0].shape[0]};
    case Op::kMatMul:
      return MatMulShape(inputs[0].shape, inputs[1].shape);
    case Op::kQuantizedMatMul:
      return QuantizedMatMulShape(inputs, attributes);
    case Op::kConv:
      return ConvShape(inputs[0], inputs[1], attributes);
    case Op::kAttention:
      return AttentionShape(inputs, attributes);
    case Op::kTreeSum:
    case Op::kTreeMin:
    case Op::kTreeMax:
      return TreesShape(inputs, attributes.shape);
    default:
      return IsScatter(node.op) ? ScatterShape(inputs) : ElementwiseShape(inputs);
  }
}

}  // namespace

Result<Shape> BroadcastShapes(std::span<const Expr> a, std::span<const Expr> b) {
  if (a.size() < b.size()) std::swap(a, b);
  Shape shape(a.begin(), a.end());
  for (size_t i = 0; i < b.size(); ++i) {
    Expr& extent = shape[a.size() - b.size() + i];
    if (extent == 1) extent = b[i];
    if (b[i] != 1 && b[i] != extent)
      return Fail("shapes {} and {} do not broadcast", Print(a), Print(b));
  }
  return shape;
}

Result<Attributes> SimplifiedAttributes(const Node& node) {
  Attributes attributes = node.attributes;
  Status status;
  attributes.ForEachExpr([&](Expr& value) {
    value = Simplify(value);
    if (value.dtype() != (node.op == Op::kRequire ? DType::kBool : DType::kI64) ||
        (!value.AsInteger() && SymbolicVariables({.shape = {value}}).empty())) {
      status = Fail("{} is neither a constant nor symbolic", Print(value));
    }
  });
  GRANARY_TRY(status);
  return attributes;
}

Result<Shape> InferShape(const Node& node, Inputs inputs) {
  Shape shape = GRANARY_TRY(ApplyRule(node, inputs));
  for (Expr& extent : shape) extent = Simplify(extent);
  GRANARY_TRY(CheckLimits(shape));
  return shape;
}

}  // namespace granary
