// Operators on the boxes of an object detector.
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/control_flow.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/interpolation.h"
#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"
#include "compiler/onnx/operators/sliding_window.h"

namespace granary::onnx_import {
namespace {

// Returns element `index` of the last axis, without that axis.
Result<Value> Part(const Value& x, int64_t index) {
  return RemoveAxes(SliceAxis(x, x.rank() - 1, index, 1), {x.rank() - 1});
}

// Returns [batch, boxes, 4], with both low coordinates followed by both high ones.
Result<Value> Corners(const Value& boxes, bool is_centred) {
  const Result<Value> a = SliceAxis(boxes, 2, 0, 2);
  const Result<Value> b = SliceAxis(boxes, 2, 2, 2);
  if (is_centred) return Apply(Op::kConcat, {a - (b / 2.0), a + (b / 2.0)}, {.axis = 2});
  return Apply(Op::kConcat, {Apply(Op::kMin, {a, b}), Apply(Op::kMax, {a, b})}, {.axis = 2});
}

Result<Value> ScalarOrZero(NodeReader& node, size_t index, DType dtype) {
  const std::optional<Value> given = node.OptionalInput(index);
  return given ? Reshape(*given, {}) : Number(node.builder, dtype, 0);
}

// Returns a bound on the picks of any class. Models often allow any number.
Result<Expr> MostPicks(const Value& candidates, const Value& allowed) {
  const Result<Value> counts = Reduce(Op::kReduceSum, Cast(candidates, DType::kI64), {2});
  const Result<Value> most = Apply(Op::kMin, {Reduce(Op::kReduceMax, counts, {0, 1}), allowed});
  return candidates.builder->Extent(GRANARY_TRY(Apply(Op::kMax, {most, 0.0})));
}

Result<Value> ImportNonMaxSuppression(NodeReader& node) {
  const Value scores = node.Input(1);
  if (scores.rank() != 3) return Mismatch("the scores have rank {}, not 3", scores.rank());
  const Value boxes =
      GRANARY_TRY(EnsureShape(node.Input(0), {scores.shape[0], scores.shape[2], 4}));
  const Value corners = GRANARY_TRY(Corners(boxes, node.Flag("center_point_box")));
  const Value allowed = GRANARY_TRY(ScalarOrZero(node, 2, DType::kI64));
  const Value most_overlap = GRANARY_TRY(ScalarOrZero(node, 3, boxes.dtype));
  const std::optional<Value> threshold = node.OptionalInput(4);
  // Either way, a score of NaN is never picked.
  const Value candidates =
      GRANARY_TRY(threshold ? Apply(Op::kLess, {Reshape(*threshold, {}), scores})
                            : Apply(Op::kNot, {Apply(Op::kIsNan, {scores})}));
  const Value picks = GRANARY_TRY(Apply(Op::kPickBoxes, {corners, scores, candidates, most_overlap},
                                        {.shape = {GRANARY_TRY(MostPicks(candidates, allowed))}}));

  const Result<Value> kept = TrueIndices(Apply(Op::kLessEqual, {0.0, picks}));
  const Result<Value> image_and_class =
      SliceAxis(GRANARY_TRY(UnravelIndex(kept, picks.shape)), 0, 0, 2);
  const Result<Value> box = InsertAxes(Take(Flat(picks), kept), {0});
  return Transpose(Apply(Op::kConcat, {image_and_class, box}), {1, 0});
}

// Scans over the rows of `regions`, so that each costs time in proportion to its own size. `pool`
// takes a row and the index of its image, and returns [height, width, channels].
Result<Value> PoolRegions(const Value& x, const Value& regions, const Result<Value>& images,
                          const Ints& bins, const auto& pool) {
  const Value checked =
      GRANARY_TRY(CheckIndices(EnsureShape(images, {regions.shape[0]}), x.shape[0]));
  if (regions.shape[0] == 0) {  // There is no row for the body to take.
    return Broadcast(Number(*x.builder, x.dtype, 0), {0, x.shape[1], bins[0], bins[1]});
  }
  const auto body = [&](const Value& index, const Values&) -> Result<Values> {
    const Value region = GRANARY_TRY(Take(regions, index));
    return Values{GRANARY_TRY(pool(region, Take(checked, index)))};
  };
  return ChannelsFirst(GRANARY_TRY(Scan(*x.builder, regions.shape[0], {}, body))[0]);
}

Result<Value> ReadRegions(NodeReader& node, int64_t columns) {
  const Value regions = node.Input(1);
  if (node.Input(0).rank() != 4)
    return Mismatch("the input has rank {}, not 4", node.Input(0).rank());
  if (regions.rank() != 2) return Mismatch("the regions have rank {}, not 2", regions.rank());
  return EnsureShape(regions, {regions.shape[0], columns});
}

// Returns the taps of [bins, samples] points that are spread evenly over a region along one axis. A
// point up to one pixel outside the image is clamped to it, and one further out reads zero.
Result<Taps> SampleBins(const Result<Value>& start, const Result<Value>& length, int64_t bins,
                        int64_t samples_per_bin, const Expr& extent) {
  GraphBuilder& builder = *GRANARY_TRY(start).builder;
  const DType dtype = start->dtype;
  const Result<Value> bin = length / static_cast<double>(bins);
  Expr samples = samples_per_bin;
  if (samples_per_bin == 0) {
    const Result<Value> pixels = Cast(Apply(Op::kCeil, {bin}), DType::kI64);
    samples = GRANARY_TRY(builder.Extent(GRANARY_TRY(Apply(Op::kMax, {pixels, 0.0}))));
  }
  const Result<Value> points =
      start + (AlongAxis(Cast(Iota(builder, bins), dtype), 0, 2) * bin) +
      ((Cast(Iota(builder, samples), dtype) + 0.5) * bin / Integer(builder, samples, dtype));
  const Result<Value> end = Integer(builder, extent, dtype);
  const Result<Value> is_near = Apply(Op::kEqual, {points, Clamp(points, -1.0, end)});
  return LinearTaps(Apply(Op::kSelect, {is_near, Clamp(points, 0.0, end - 1.0), -2.0}));
}

Result<Value> ImportRoiAlign(NodeReader& node) {
  const Value x = node.Input(0);
  const Value regions = GRANARY_TRY(ReadRegions(node, 4));
  const Ints bins = {node.Int("output_height", 1), node.Int("output_width", 1)};
  const int64_t samples = node.Int("sampling_ratio", 0);
  const double scale = node.Float("spatial_scale", 1);
  const bool averages = GRANARY_TRY(node.Choice("mode", {"avg", "max"})) == "avg";
  const bool is_centred =
      node.opset >= 16 &&
      GRANARY_TRY(node.Choice("coordinate_transformation_mode",
                              {"half_pixel", "output_half_pixel"})) == "half_pixel";
  const Value images = GRANARY_TRY(ChannelsLast(x));

  const auto pool = [&](const Value& region, const Result<Value>& image) -> Result<Value> {
    const Value box = GRANARY_TRY((region * scale) - (is_centred ? 0.5 : 0.0));
    std::vector<Taps> axes;
    for (const int64_t axis : {0, 1}) {
      const Result<Value> start = Part(box, 1 - axis);
      Result<Value> length = Part(box, 3 - axis) - start;
      if (!is_centred) length = Apply(Op::kMax, {length, 1.0});
      const Taps taps =
          GRANARY_TRY(SampleBins(start, length, bins[axis], samples, x.shape[axis + 2]));
      const Ints others = axis == 0 ? Ints{2, 3} : Ints{0, 1};
      const Value positions = GRANARY_TRY(InsertAxes(taps.positions, others));
      axes.push_back({positions, GRANARY_TRY(InsertAxes(taps.weights, others))});
    }
    // The standard's maximum is over the weighted pixels, not over the interpolated values.
    const Op reduction = averages ? Op::kReduceSum : Op::kReduceMax;
    const Value values =
        GRANARY_TRY(Interpolate(images, Reshape(image, {1, 1, 1, 1}), axes, reduction));
    const Result<Value> pooled = RemoveAxes(Reduce(reduction, values, {1, 3}), {1, 3});
    const Result<Value> count = Integer(node.builder, values.shape[1] * values.shape[3], x.dtype);
    return IfLess(0.0, count, averages ? pooled / count : pooled, 0.0);
  };
  return PoolRegions(x, regions, node.Input(2), bins, pool);
}

struct Maxima {
  Value values;
  Value is_filled;  // False for a bin outside the image, whose value means nothing.
};

// Divides the pixels from `first` to `last` along `axis` into `bins` runs of whole pixels, and
// returns the maximum of each.
Result<Maxima> BinMaxima(const Value& x, int64_t axis, const Result<Value>& first,
                         const Result<Value>& last, int64_t bins) {
  GraphBuilder& builder = *x.builder;
  const Result<Value> bin = Apply(Op::kMax, {last - first + 1.0, 1.0}) / static_cast<double>(bins);
  const Result<Value> index = AlongAxis(Cast(Iota(builder, bins), x.dtype), 0, 2);
  const auto edge = [&](Op rounding, const Result<Value>& at) {
    return Clamp(Cast(first + Apply(rounding, {at * bin}), DType::kI64), 0.0,
                 Integer(builder, x.shape[axis]));
  };
  const Result<Value> begin = edge(Op::kFloor, index);
  const Result<Value> end = edge(Op::kCeil, index + 1.0);
  const Expr longest =
      GRANARY_TRY(builder.Extent(GRANARY_TRY(Reduce(Op::kReduceMax, end - begin, {0}))));
  // A shorter run repeats its last pixel.
  const Result<Value> pixels =
      Apply(Op::kMax, {Apply(Op::kMin, {begin + Iota(builder, longest), end - 1.0}), 0.0});
  const Value values = GRANARY_TRY(
      RemoveAxes(Reduce(Op::kReduceMax, Take(x, pixels, axis), {axis + 1}), {axis + 1}));
  return Maxima{values, GRANARY_TRY(AlongAxis(Flat(Apply(Op::kLess, {begin, end})), axis, 3))};
}

Result<Value> ImportMaxRoiPool(NodeReader& node) {
  const Value x = node.Input(0);
  const Value regions = GRANARY_TRY(ReadRegions(node, 5));
  GRANARY_TRY(node.RequiredAttribute<Ints>("pooled_shape"));
  const Ints bins = GRANARY_TRY(ReadWindowList(node, "pooled_shape", 2, 1));
  const double scale = node.Float("spatial_scale", 1);
  const Value images = GRANARY_TRY(ChannelsLast(x));

  const auto pool = [&](const Value& region, const Result<Value>& image) -> Result<Value> {
    const Result<Value> scaled = region * scale;
    // Halves are rounded away from zero.
    const Value box = GRANARY_TRY(
        IfLess(scaled, 0.0, Apply(Op::kCeil, {scaled - 0.5}), Apply(Op::kFloor, {scaled + 0.5})));
    const Value pixels = GRANARY_TRY(Take(images, image));
    const Maxima rows = GRANARY_TRY(BinMaxima(pixels, 0, Part(box, 2), Part(box, 4), bins[0]));
    const Maxima both = GRANARY_TRY(BinMaxima(rows.values, 1, Part(box, 1), Part(box, 3), bins[1]));
    return Apply(Op::kSelect,
                 {Apply(Op::kAnd, {rows.is_filled, both.is_filled}), both.values, 0.0});
  };
  return PoolRegions(x, regions, Cast(Part(regions, 0), DType::kI64), bins, pool);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"MaxRoiPool", 6, 2, ImportMaxRoiPool},
    {"NonMaxSuppression", 10, 2, ImportNonMaxSuppression},
    {"RoiAlign", 10, 3, ImportRoiAlign},
});

}  // namespace

OperatorFamily DetectionOperators() { return {"Detection", kOperators}; }

}  // namespace granary::onnx_import
