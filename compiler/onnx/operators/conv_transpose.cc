// ConvTranspose and Col2Im. Each input position produces a patch of the output, and overlapping
// patches are summed. Unlike a convolution over a dilated input, this multiplies no inserted zeros.
#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/symbolic.h"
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

// Says which of two neighbouring axes comes first. Following the order in memory saves a division
// of each index.
enum class Nesting : uint8_t { kPatchesOfTaps, kTapsOfPatches };

// Replaces the axes of patches and of taps at `axis` with one output axis. Each output element
// gathers the taps that land on it, so no scatter is needed.
Result<Value> OverlapAdd(const Value& x, int64_t axis, Nesting nesting, const Placement& place) {
  GraphBuilder& builder = *x.builder;
  const bool has_taps_first = nesting == Nesting::kTapsOfPatches;
  const Expr& window = x.shape[has_taps_first ? axis : axis + 1];
  const Result<Value> patches = Integer(builder, x.shape[has_taps_first ? axis + 1 : axis]);
  const Result<Value> taps = Integer(builder, window);
  const Result<Value> step = Integer(builder, place.step);
  const Result<Value> target = Iota(builder, place.extent) + Integer(builder, place.before);
  // Without dilation, only every step-th tap can land on a given element.
  const Result<Value> tap =
      place.dilation == 1 ? Apply(Op::kMod, {target, step}) +
                                (AlongAxis(Iota(builder, CeilDiv(window, place.step)), 0, 2) * step)
                          : AlongAxis(Iota(builder, window), 0, 2);
  const Result<Value> origin = target - (tap * Integer(builder, place.dilation));
  const Result<Value> patch = Clamp(origin / step, 0.0, patches - 1.0);
  const Result<Value> lands =
      Apply(Op::kAnd, {Apply(Op::kEqual, {patch * step, origin}), Apply(Op::kLess, {tap, taps})});

  Shape merged = x.shape;
  merged[axis] = merged[axis] * merged[axis + 1];
  merged.erase(merged.begin() + axis + 1);
  const Result<Value> nearest = Apply(Op::kMin, {tap, taps - 1.0});
  const Result<Value> source =
      has_taps_first ? (nearest * patches) + patch : (patch * taps) + nearest;
  const Result<Value> terms = Apply(Op::kSelect, {InsertAxes(lands, AxisRange(2, x.rank() - axis)),
                                                  Take(Reshape(x, merged), source, axis), 0.0});
  return RemoveAxes(Reduce(Op::kReduceSum, terms, {axis}), {axis});
}

// Returns the order of `count` axes that interleaves the two runs of `rank` axes from `first` on.
Ints Interleaved(int64_t count, int64_t first, int64_t rank) {
  Ints axes = AxisRange(0, count);
  for (const int64_t axis : AxisRange(0, 2 * rank))
    axes[first + axis] = first + (axis / 2) + (axis % 2 * rank);
  return axes;
}

// Sums the axes of patches and those of taps, which are two runs from `first` on, into spatial
// axes.
Result<Value> FoldPatches(const Result<Value>& patches, int64_t first, Nesting nesting,
                          std::span<const Placement> places) {
  const int64_t rank = std::ssize(places);
  Value x = GRANARY_TRY(Transpose(patches, Interleaved(GRANARY_TRY(patches).rank(), first, rank)));
  for (const int64_t axis : AxisRange(0, rank))
    x = GRANARY_TRY(OverlapAdd(x, first + axis, nesting, places[axis]));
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
  return FoldPatches(Reshape(columns, ConcatShapes({{batch, channels}, window, patches})), 2,
                     Nesting::kTapsOfPatches, places);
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

// These two take x [batch, patches..., channels] and a filter [groups, inputs, outputs, window...],
// and return [batch, spatial..., channels].

// A pointwise convolution computes the patches, and FoldPatches sums them.
Result<Value> ConvolveIntoPatches(const Value& x, const Value& filter,
                                  std::span<const Placement> places) {
  const Shape patches(x.shape.begin() + 1, x.shape.end() - 1);
  const Shape window(filter.shape.begin() + 3, filter.shape.end());
  const Expr& batch = x.shape[0];
  const int64_t groups = *filter.shape[0].AsInteger();
  const Expr& inputs = filter.shape[1];
  const Expr& outputs = filter.shape[2];
  const Expr taps = ElementCount(window);
  const Expr count = ElementCount(patches);

  const Result<Value> matrix =
      Reshape(Transpose(Reshape(filter, {groups, inputs, outputs, taps}), {1, 0, 3, 2}),
              {1, inputs, outputs * taps * groups});
  const Result<Value> products =
      Apply(Op::kConv, {Reshape(x, {batch, count, x.shape.back()}), matrix},
            {.steps = {1}, .dilations = {1}, .before = {0}, .after = {0}, .groups = groups});
  const Result<Value> by_tap =
      Transpose(Reshape(products, {batch, count, groups, taps, outputs}), {0, 1, 3, 2, 4});
  return FoldPatches(Reshape(by_tap, ConcatShapes({{batch}, patches, window, {outputs * groups}})),
                     1, Nesting::kPatchesOfTaps, places);
}

// The sub-pixel form. An output's *phase* is its position modulo the step, and the outputs of one
// phase are an ordinary convolution with every step-th tap, reversed. One convolution gives all
// phases as channels, which are then interleaved. So no overlapping patches are stored.
Result<Value> ConvolveByPhase(const Value& x, const Value& filter,
                              std::span<const Placement> places) {
  const int64_t rank = std::ssize(places);
  const int64_t groups = *filter.shape[0].AsInteger();
  const Expr channels = filter.shape[2] * groups;
  Attributes conv;
  Shape steps;
  Shape window;
  Shape split(filter.shape.begin(), filter.shape.begin() + 3);
  Shape skipped;  // The whole steps that the convolution leaves out at the start.
  for (const int64_t axis : AxisRange(0, rank)) {
    const auto& [step, dilation, before, extent] = places[axis];
    steps.emplace_back(step);
    window.push_back(FloorDiv(filter.shape[axis + 3], step));
    split.insert(split.end(), {window.back(), step});
    const Expr reach = (window.back() - 1) * dilation;
    skipped.push_back(Min(FloorDiv(before, step), reach));
    const Expr needed = Max(CeilDiv(before + extent, step), skipped.back() + 1);
    conv.steps.push_back(1);
    conv.dilations.push_back(dilation);
    conv.before.push_back(reach - skipped.back());
    conv.after.push_back(Greatest(needed - x.shape[axis + 1], 0));
  }
  const Expr phases = ElementCount(steps);

  Result<Value> taps = Reshape(filter, split);
  Ints order = {1};  // It gives [window..., inputs, phases..., groups, outputs].
  for (const int64_t axis : AxisRange(0, rank)) {
    taps = Reverse(taps, 3 + (2 * axis));
    order.insert(order.begin() + axis, 3 + (2 * axis));
    order.push_back(4 + (2 * axis));
  }
  order.insert(order.end(), {0, 2});
  taps =
      Reshape(Transpose(taps, order), ConcatShapes({window, {filter.shape[1], phases * channels}}));

  // With groups, each phase reads its own copy of the channels, so depthwise stays depthwise.
  const int64_t copies = groups == 1 ? 1 : *phases.AsInteger();
  const Shape pixels(x.shape.begin(), x.shape.end() - 1);
  const Result<Value> copied =
      Broadcast(InsertAxes(x, {rank + 1}), ConcatShapes({pixels, {copies, x.shape.back()}}));
  conv.groups = groups * copies;
  const Value y = GRANARY_TRY(Apply(
      Op::kConv, {Reshape(copied, ConcatShapes({pixels, {x.shape.back() * copies}})), taps}, conv));

  Shape spread = y.shape;
  for (const int64_t axis : AxisRange(0, rank)) spread[axis + 1] = spread[axis + 1] * steps[axis];
  spread.back() = channels;
  const Result<Value> phased =
      Reshape(y, ConcatShapes({Shape(y.shape.begin(), y.shape.end() - 1), steps, {channels}}));
  Value image =
      GRANARY_TRY(Reshape(Transpose(phased, Interleaved((2 * rank) + 2, 1, rank)), spread));
  for (const int64_t axis : AxisRange(0, rank)) {
    const Placement& place = places[axis];
    image = GRANARY_TRY(
        SliceAxis(image, axis + 1, place.before - (skipped[axis] * place.step), place.extent));
  }
  return image;
}

// Whether every phase has equally many taps, evenly spaced. Otherwise the filter would have to be
// padded with zeros, which would spread an infinite input as NaN.
bool HasEqualPhases(const Ints& window, std::span<const Placement> places) {
  return std::ranges::equal(window, places, [](int64_t taps, const Placement& place) {
    return place.step == 1 || (place.dilation == 1 && taps % place.step == 0);
  });
}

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
  const Value pixels =
      GRANARY_TRY(ChannelsLast(EnsureShape(x, ConcatShapes({{x.shape[0], extents[0]}, patches}))));
  const Value grouped = GRANARY_TRY(
      Reshape(filter, ConcatShapes({{groups, extents[0] / groups, extents[1]}, ToShape(window)})));
  const Result<Value> y = HasEqualPhases(window, places)
                              ? ConvolveByPhase(pixels, grouped, places)
                              : ConvolveIntoPatches(pixels, grouped, places);
  const std::optional<Value> bias = node.OptionalInput(2);
  return ChannelsFirst(bias ? y + EnsureShape(*bias, {extents[1] * groups}) : y);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Col2Im", 18, 3, ImportCol2Im},
    {"ConvTranspose", 6, 2, ImportConvTranspose,
     "before opset 11, output_shape only if it cuts off as much on both sides"},
});

}  // namespace

OperatorFamily ConvTransposeOperators() { return {"Transposed convolution", kOperators}; }

}  // namespace granary::onnx_import
