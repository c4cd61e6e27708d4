// ConvTranspose and Col2Im. Each input position produces a patch of the output, and overlapping
// patches are summed. Unlike a convolution over a dilated input, this multiplies no inserted zeros.
#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"
#include "compiler/onnx/operators/sliding_window.h"

namespace granary::onnx_import {
namespace {

// Along one axis, tap t of patch i lands at i * step + t * dilation - before, if below `extent`.
struct Placement {
  int64_t step;
  int64_t dilation;
  Expr before;
  Expr extent;
};

// Replaces the two axes [patches, taps] at `axis` with one output axis. Each output element gathers
// the taps that land on it, so no scatter is needed.
Result<Value> OverlapAdd(const Value& x, int64_t axis, const Placement& place) {
  GraphBuilder& builder = *x.builder;
  const Result<Value> patches = Integer(builder, x.shape[axis]);
  const Result<Value> taps = Integer(builder, x.shape[axis + 1]);
  const Result<Value> step = Integer(builder, place.step);
  const Result<Value> target =
      AlongAxis(Iota(builder, place.extent), 0, 2) + Integer(builder, place.before);
  // Without dilation, only every step-th tap can land on a given element.
  const Result<Value> tap = place.dilation == 1
                                ? Apply(Op::kMod, {target, step}) +
                                      (Iota(builder, CeilDiv(x.shape[axis + 1], place.step)) * step)
                                : Iota(builder, x.shape[axis + 1]);
  const Result<Value> origin = target - (tap * Integer(builder, place.dilation));
  const Result<Value> patch = Clamp(origin / step, 0.0, patches - 1.0);
  const Result<Value> lands =
      Apply(Op::kAnd, {Apply(Op::kEqual, {patch * step, origin}), Apply(Op::kLess, {tap, taps})});

  Shape merged = x.shape;
  merged[axis] = merged[axis] * merged[axis + 1];
  merged.erase(merged.begin() + axis + 1);
  const Result<Value> source = (patch * taps) + Apply(Op::kMin, {tap, taps - 1.0});
  const Result<Value> terms = Apply(Op::kSelect, {InsertAxes(lands, AxisRange(2, x.rank() - axis)),
                                                  Take(Reshape(x, merged), source, axis), 0.0});
  return RemoveAxes(Reduce(Op::kReduceSum, terms, {axis + 1}), {axis + 1});
}

// Sums [batch, patches..., taps..., channels] into [batch, spatial..., channels].
Result<Value> FoldPatches(const Result<Value>& patches, std::span<const Placement> places) {
  const int64_t rank = std::ssize(places);
  Ints paired = {0};
  for (const int64_t axis : AxisRange(1, rank + 1))
    paired.insert(paired.end(), {axis, axis + rank});
  paired.push_back((2 * rank) + 1);
  Value x = GRANARY_TRY(Transpose(patches, paired));
  for (const int64_t axis : AxisRange(0, rank)) {
    x = GRANARY_TRY(OverlapAdd(x, axis + 1, places[axis]));
  }
  return x;
}

Result<Value> ImportCol2Im(NodeReader& node) {
  const Value x = node.Input(0);
  const Shape image = GRANARY_TRY(node.Extents(1, "image_shape"));
  const Shape window = GRANARY_TRY(node.Extents(2, "block_shape"));
  const size_t rank = image.size();
  if (x.rank() != 3) return Mismatch("the input has rank {}, not 3", x.rank());
  if (window.size() != rank) return Fail("image_shape and block_shape differ in length");
  const WindowParams params = GRANARY_TRY(ReadWindowParams(node, rank));
  // These check the limits on both shapes, before any arithmetic is done on them.
  GRANARY_TRY(Broadcast(Integer(node.builder, 0), image));
  GRANARY_TRY(Broadcast(Integer(node.builder, 0), window));

  Shape patches;
  std::vector<Placement> places;
  for (size_t axis = 0; axis < rank; ++axis) {
    const Expr slack = params.Slack(axis, image[axis], window[axis]);
    GRANARY_TRY(node.builder.Require(And(Less(0, window[axis]), LessEqual(0, slack))));
    patches.push_back(params.OutputExtent(axis, image[axis], window[axis]));
    places.push_back(
        {params.steps[axis], params.dilations[axis], params.before[axis], image[axis]});
  }
  const Expr& batch = x.shape[0];
  const Expr taps = ElementCount(window);
  const Expr channels = FloorDiv(x.shape[1], Max(taps, 1));
  const Result<Value> columns = EnsureShape(x, {batch, channels * taps, ElementCount(patches)});
  const Result<Value> transposed =
      Transpose(Reshape(columns, {batch, channels, taps, x.shape[2]}), {0, 3, 2, 1});
  return ChannelsFirst(FoldPatches(
      Reshape(transposed, ConcatShapes({{batch}, patches, window, {channels}})), places));
}

Result<std::vector<Placement>> ReadPlacements(NodeReader& node, const Shape& patches,
                                              const Ints& window) {
  const size_t rank = patches.size();
  const WindowParams params = GRANARY_TRY(ReadWindowParams(node, rank));
  const Ints extra = GRANARY_TRY(ReadWindowList(node, "output_padding", rank, 0));
  const std::optional<Ints> wanted = node.Attribute<Ints>("output_shape");
  if (wanted) {
    GRANARY_TRY(CountElements(*wanted));
    if (wanted->size() != rank) return Mismatch("output_shape does not have {} extents", rank);
  }
  const std::string mode = GRANARY_TRY(ReadAutoPad(node, params));

  std::vector<Placement> places;
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t step = params.steps[axis];
    const Expr whole =
        ((patches[axis] - 1) * step) + params.DilatedExtent(axis, window[axis]) + extra[axis];
    Placement place{step, params.dilations[axis], params.before[axis],
                    whole - params.before[axis] - params.after[axis]};
    if (wanted || mode.starts_with("SAME")) {
      place.extent = wanted ? Expr((*wanted)[axis]) : patches[axis] * step;
      // If the output is longer than the patches cover, the extra elements go at its end.
      const Expr excess = Max(whole - place.extent, 0);
      if (wanted && node.opset < 11) {
        // That opset's formula puts an odd element on the opposite side from later opsets.
        GRANARY_TRY(WithContext("before opset 11, output_shape cannot cut off an odd number",
                                node.builder.Require(Equal(FloorMod(excess, 2), 0))));
      }
      place.before = mode == "SAME_UPPER" ? FloorDiv(excess, 2) : CeilDiv(excess, 2);
    }
    places.push_back(place);
  }
  return places;
}

// A pointwise convolution computes the patches, and FoldPatches sums them.
Result<Value> ImportConvTranspose(NodeReader& node) {
  const Value x = node.Input(0);
  const Value filter = node.Input(1);
  const Shape patches = GRANARY_TRY(SpatialShape(x));
  const Ints window = GRANARY_TRY(ReadFilterWindow(node, x, filter));
  const std::vector<Placement> places = GRANARY_TRY(ReadPlacements(node, patches, window));
  const Ints extents = GRANARY_TRY(RequireStatic(filter.shape, "the filter"));
  const int64_t groups = node.Int("group", 1);
  if (groups < 1 || groups > extents[0] || extents[0] % groups != 0) {
    return Mismatch("{} channels do not make {} groups", extents[0], groups);
  }
  const Expr& batch = x.shape[0];
  const Expr inputs = extents[0] / groups;
  const Expr outputs = extents[1];
  const Expr taps = ElementCount(ToShape(window));
  const Expr count = ElementCount(patches);

  const Result<Value> matrix =
      Reshape(Transpose(Reshape(filter, {groups, inputs, outputs, taps}), {1, 0, 3, 2}),
              {1, inputs, outputs * taps * groups});
  const Result<Value> pixels = Reshape(
      ChannelsLast(GRANARY_TRY(EnsureShape(x, ConcatShapes({{batch, extents[0]}, patches})))),
      {batch, count, extents[0]});
  const Result<Value> products =
      Apply(Op::kConv, {pixels, matrix},
            {.steps = {1}, .dilations = {1}, .before = {0}, .after = {0}, .groups = groups});
  const Result<Value> by_tap =
      Transpose(Reshape(products, {batch, count, groups, taps, outputs}), {0, 1, 3, 2, 4});
  const Result<Value> y = FoldPatches(
      Reshape(by_tap, ConcatShapes({{batch}, patches, ToShape(window), {outputs * groups}})),
      places);
  const std::optional<Value> bias = node.OptionalInput(2);
  return ChannelsFirst(bias ? y + EnsureShape(*bias, {outputs * groups}) : y);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Col2Im", 18, 3, ImportCol2Im},
    {"ConvTranspose", 6, 2, ImportConvTranspose,
     "before opset 11, output_shape only if it cuts off as much on both sides"},
});

}  // namespace

OperatorFamily ConvTransposeOperators() { return {"Transposed convolution", kOperators}; }

}  // namespace granary::onnx_import
