// Operators that read an image at coordinates which another tensor gives.
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/interpolation.h"
#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"
#include "compiler/onnx/operators/sliding_window.h"

namespace granary::onnx_import {
namespace {

// Maps positions outside an axis back into it, unless the padding is zeros.
Result<Value> PadPositions(const Value& positions, const Expr& extent, std::string_view padding,
                           bool aligns_corners) {
  GraphBuilder& builder = *positions.builder;
  if (padding == "zeros") return positions;
  if (padding == "border") return Clamp(positions, 0.0, Integer(builder, extent - 1));
  // Reflection is about the last pixel's centre if corners are aligned, and else its outer edge.
  const Expr period = Max(aligns_corners ? (extent - 1) * 2 : extent * 2, 1);
  const Result<Value> phase = Apply(Op::kMod, {positions, Integer(builder, period)});
  return Apply(Op::kMin, {phase, Integer(builder, aligns_corners ? period : period - 1) - phase});
}

Result<Value> ImportGridSample(NodeReader& node) {
  const Value x = node.Input(0);
  const Shape image = GRANARY_TRY(SpatialShape(x));
  const int64_t rank = std::ssize(image);
  const Shape given = node.Input(1).shape;
  if (given.size() != x.shape.size()) {
    return Mismatch("the grid has rank {}, and the input rank {}", given.size(), x.rank());
  }
  const Shape points = ConcatShapes({{x.shape[0]}, Shape(given.begin() + 1, given.end() - 1)});
  const Value grid = GRANARY_TRY(EnsureShape(node.Input(1), ConcatShapes({points, {rank}})));
  const std::string mode =
      GRANARY_TRY(node.opset < 20 ? node.Choice("mode", {"bilinear", "nearest", "bicubic"})
                                  : node.Choice("mode", {"linear", "nearest", "cubic"}));
  const std::string padding =
      GRANARY_TRY(node.Choice("padding_mode", {"zeros", "border", "reflection"}));
  const bool aligns_corners = node.Flag("align_corners");
  const auto taps_at = mode == "nearest"         ? NearestTaps
                       : mode.ends_with("cubic") ? CubicTaps
                                                 : LinearTaps;

  std::vector<Taps> axes;
  for (const int64_t axis : AxisRange(0, rank)) {
    // The grid runs from -1 to 1, and lists the innermost axis first.
    const Result<Value> place =
        RemoveAxes(SliceAxis(grid, rank + 1, rank - 1 - axis, 1), {rank + 1}) + 1.0;
    const Result<Value> extent = Integer(node.builder, image[axis], grid.dtype);
    Taps taps = GRANARY_TRY(
        taps_at(aligns_corners ? place / 2.0 * (extent - 1.0) : ((place * extent) - 1.0) / 2.0));
    taps.positions =
        GRANARY_TRY(PadPositions(taps.positions, image[axis], padding, aligns_corners));
    axes.push_back(taps);
  }
  if (!IsFloat(x.dtype) && mode != "nearest")
    return Fail("interpolating {} is not supported", Name(x.dtype));
  return ChannelsFirst(Interpolate(ChannelsLast(x), IotaAlong(node.builder, points, 0), axes));
}

// Returns the sample for each tap of the deformed window at each output position, as [batch *
// offset groups, taps, positions, channels of the group].
Result<Value> DeformedPatches(NodeReader& node, const Ints& window, const Shape& output,
                              const WindowParams& params, int64_t groups) {
  GraphBuilder& builder = node.builder;
  const Value x = node.Input(0);
  const int64_t rank = std::ssize(window);
  const Expr& batch = x.shape[0];
  const Expr images = batch * groups;
  const Expr taps = ElementCount(ToShape(window));
  const Expr positions = ElementCount(output);
  const Value offsets = GRANARY_TRY(
      Reshape(EnsureShape(node.Input(2), ConcatShapes({{batch, taps * rank * groups}, output})),
              {images, taps, rank, positions}));
  const Value tap = GRANARY_TRY(UnravelIndex(Iota(builder, taps), ToShape(window)));
  const Value position = GRANARY_TRY(UnravelIndex(Iota(builder, positions), output));

  std::vector<Taps> axes;
  for (const int64_t axis : AxisRange(0, rank)) {
    const Result<Value> regular =
        (SliceAxis(position, 0, axis, 1) * Integer(builder, params.steps[axis])) +
        (Reshape(SliceAxis(tap, 0, axis, 1), {taps, 1}) *
         Integer(builder, params.dilations[axis])) -
        Integer(builder, params.before[axis]);
    const Result<Value> offset = RemoveAxes(SliceAxis(offsets, 2, axis, 1), {2});
    axes.push_back(GRANARY_TRY(LinearTaps(Cast(regular, offsets.dtype) + offset)));
  }
  const Value grouped = GRANARY_TRY(Reshape(
      x, ConcatShapes({{images, FloorDiv(x.shape[1], groups)}, GRANARY_TRY(SpatialShape(x))})));
  Result<Value> patches =
      Interpolate(ChannelsLast(grouped), AlongAxis(Iota(builder, images), 0, 3), axes);
  const std::optional<Value> mask = node.OptionalInput(4);
  if (!mask) return patches;
  return patches * Reshape(EnsureShape(*mask, ConcatShapes({{batch, taps * groups}, output})),
                           {images, taps, positions, 1});
}

Result<Value> ImportDeformConv(NodeReader& node) {
  const Value x = node.Input(0);
  const Value filter = node.Input(1);
  const Shape image = GRANARY_TRY(SpatialShape(x));
  const Ints window = GRANARY_TRY(ReadFilterWindow(node, x, filter));
  const Ints extents = GRANARY_TRY(RequireStatic(filter.shape, "the filter"));
  const int64_t channels = GRANARY_TRY(RequireStatic(x.shape[1], "the number of channels"));
  const int64_t groups = node.Int("group", 1);
  const int64_t offset_groups = node.Int("offset_group", 1);
  const auto divides = [&](int64_t n) { return n >= 1 && n <= channels && channels % n == 0; };
  if (!divides(groups) || !divides(offset_groups) || extents[1] != channels / groups ||
      extents[0] % groups != 0) {
    return Mismatch("filter [{}] does not suit {} channels with group={} and offset_group={}",
                    Join(extents, ", "), channels, groups, offset_groups);
  }
  const size_t rank = image.size();
  const WindowParams params = GRANARY_TRY(ReadWindowParams(node, rank));
  Shape output;
  for (size_t axis = 0; axis < rank; ++axis) {
    output.push_back(params.OutputExtent(axis, image[axis], window[axis]));
  }

  const Expr& batch = x.shape[0];
  const Expr depth = ElementCount(ToShape(window)) * extents[1];
  const Result<Value> patches = DeformedPatches(node, window, output, params, offset_groups);
  const Result<Value> products = Apply(
      Op::kMatMul,
      {Reshape(filter, {groups, extents[0] / groups, depth}),
       Reshape(Transpose(patches, {0, 3, 1, 2}), {batch, groups, depth, ElementCount(output)})});
  const Value y = GRANARY_TRY(Reshape(products, ConcatShapes({{batch, extents[0]}, output})));
  const std::optional<Value> bias = node.OptionalInput(3);
  return bias ? y + PerChannel(*bias, y) : Result<Value>(y);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"DeformConv", 19, 3, ImportDeformConv},
    {"GridSample", 16, 2, ImportGridSample, "integers only in mode nearest; no bool"},
});

}  // namespace

OperatorFamily SamplingOperators() { return {"Sampling", kOperators}; }

}  // namespace granary::onnx_import
