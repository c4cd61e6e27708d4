// Convolution and pooling.
#include "compiler/onnx/operators/conv_pool.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"
#include "compiler/onnx/operators/sliding_window.h"
#include "ir/expr/text.h"

namespace granary::onnx_import {
namespace {

Result<Value> ImportConv(NodeReader& node) {
  return Convolve(node, node.Input(0), node.Input(1), node.OptionalInput(2));
}

Result<SlidingWindow> ReadPool(NodeReader& node, const Value& x) {
  const Ints window = GRANARY_TRY(node.RequiredAttribute<Ints>("kernel_shape"));
  SlidingWindow sliding = GRANARY_TRY(ReadSlidingWindow(node, x, window, node.Flag("ceil_mode")));
  sliding.attributes.window = window;
  return sliding;
}

// Storing a tensor and reading it again costs about as much as this many terms of a window.
constexpr int64_t kTermsPerPass = 8;

// Returns how many elements of `x` there are along a spatial axis for each one of its pool `y`.
int64_t Spacing(const Value& x, const Value& y, const Attributes& pool, size_t axis) {
  const std::optional<int64_t> inputs = x.shape[axis + 1].AsInteger();
  const std::optional<int64_t> outputs = y.shape[axis + 1].AsInteger();
  return std::max(inputs && outputs ? *inputs / *outputs : 1, pool.steps[axis]);
}

// Returns the pool that does along `axis` what `pool` does, and nothing along the other axes.
Attributes OnlyAlong(const Attributes& pool, size_t axis) {
  const Ints ones(pool.window.size(), 1);
  const Shape zeros(pool.window.size(), 0);
  Attributes line{
      .window = ones, .steps = ones, .dilations = ones, .before = zeros, .after = zeros};
  line.window[axis] = pool.window[axis];
  line.steps[axis] = pool.steps[axis];
  line.dilations[axis] = pool.dilations[axis];
  line.before[axis] = pool.before[axis];
  line.after[axis] = pool.after[axis];
  return line;
}

// Applies a pool whose window extends only along `axis`. Long windows that overlap share the
// results of runs of their elements: a window is some whole runs, and a shorter one. No sum is a
// difference of running totals, which would cancel, and would spread one NaN over the whole axis.
Result<Value> PoolAlong(Op op, const Value& x, const Attributes& pool, size_t axis) {
  const int64_t window = pool.window[axis];
  const int64_t step = pool.steps[axis];
  const int64_t dilation = pool.dilations[axis];
  const auto run = static_cast<int64_t>(std::sqrt(window));
  Value direct = GRANARY_TRY(Apply(op, {x}, pool));
  if (window / Spacing(x, direct, pool, axis) <= 3 * (run + kTermsPerPass)) return direct;

  const Shape& shape = direct.shape;
  const auto windows_from = [&](const Result<Value>& all, int64_t first) {
    Attributes slice{
        .shape = shape, .starts = Shape(shape.size(), 0), .steps = Ints(shape.size(), 1)};
    slice.starts[axis + 1] = first;
    slice.steps[axis + 1] = step;
    return Apply(Op::kSlice, {all}, slice);
  };
  const auto runs_of = [&](int64_t length) {
    Attributes runs = pool;
    runs.window[axis] = length;
    runs.steps[axis] = 1;
    return Apply(op, {x}, runs);
  };
  Attributes across = OnlyAlong(pool, axis);
  across.window[axis] = window / run;
  across.steps[axis] = 1;
  across.dilations[axis] = dilation * run;
  across.before[axis] = across.after[axis] = 0;
  Result<Value> whole = windows_from(Apply(op, {runs_of(run)}, across), 0);
  const int64_t rest = window % run;
  if (rest == 0) return whole;
  return Apply(op == Op::kMaxPool ? Op::kMax : Op::kAdd,
               {whole, windows_from(runs_of(rest), (window - rest) * dilation)});
}

// Applies a pool to [batch, spatial..., channels]. A pool is separable, so it goes one axis at a
// time where that takes fewer terms for each output.
Result<Value> PoolChannelsLast(Op op, const Result<Value>& image, const Attributes& pool) {
  Value x = GRANARY_TRY(image);
  Value direct = GRANARY_TRY(Apply(op, {x}, pool));
  double together = 1;
  double separately = 0;
  for (size_t axis = 0; axis < pool.window.size(); ++axis) {
    together *= static_cast<double>(pool.window[axis]);
    separately = (separately * static_cast<double>(Spacing(x, direct, pool, axis))) +
                 static_cast<double>(pool.window[axis] + kTermsPerPass);
  }
  // A window that is one line gains nothing from separation, but may be long.
  const auto longest = std::ranges::max_element(pool.window);
  if (together == static_cast<double>(*longest))
    return PoolAlong(op, x, pool, longest - pool.window.begin());
  if (together <= separately) return direct;
  for (size_t axis = 0; axis < pool.window.size(); ++axis)
    x = GRANARY_TRY(PoolAlong(op, x, OnlyAlong(pool, axis), axis));
  return x;
}

Result<Value> Pool(Op op, const Result<Value>& x, const SlidingWindow& sliding) {
  return ChannelsFirst(PoolChannelsLast(op, ChannelsLast(x), sliding.attributes));
}

// Returns the row-major offset, within its image, of the first maximum in each window.
Result<Value> ArgMaxOffsets(const Value& x, const Value& maxima, const Attributes& pool) {
  GraphBuilder& builder = *x.builder;
  const Shape image = GRANARY_TRY(SpatialShape(x));
  const int64_t spatial = std::ssize(image);
  const auto number = [&](const Expr& integer) { return Integer(builder, integer); };
  // Both are [output..., window...].
  Result<Value> positions = number(0);
  Result<Value> is_inside = Number(builder, DType::kBool, 1);
  for (const int64_t axis : AxisRange(0, spatial)) {
    const Result<Value> starts = Iota(builder, maxima.shape[axis + 2]) * number(pool.steps[axis]);
    const Result<Value> taps = Iota(builder, pool.window[axis]) * number(pool.dilations[axis]);
    const Result<Value> at = AlongAxis(starts - number(pool.before[axis]), axis, 2 * spatial) +
                             AlongAxis(taps, axis, spatial);
    const Result<Value> nearest = Clamp(at, 0.0, number(image[axis] - 1));
    is_inside = Apply(Op::kAnd, {is_inside, Apply(Op::kEqual, {at, nearest})});
    positions = (positions * number(image[axis])) + nearest;
  }
  const Expr area = ElementCount(image);
  const Result<Value> windows =
      Apply(Op::kGather, {Reshape(x, {x.shape[0], x.shape[1], area}), positions}, {.axis = 2});
  const Ints window_axes = AxisRange(x.rank(), x.rank() + spatial);
  Result<Value> is_maximum = Apply(Op::kEqual, {windows, InsertAxes(maxima, window_axes)});
  if (IsFloat(x.dtype)) is_maximum = Apply(Op::kOr, {is_maximum, Apply(Op::kIsNan, {windows})});
  const Result<Value> candidates =
      Apply(Op::kSelect, {Apply(Op::kAnd, {is_maximum, is_inside}), positions, number(area - 1)});
  return RemoveAxes(Reduce(Op::kReduceMin, candidates, window_axes), window_axes);
}

Result<Value> ColumnMajor(Result<Value> row_major, const Shape& image) {
  GraphBuilder& builder = *GRANARY_TRY(row_major).builder;
  Result<Value> position = Integer(builder, 0);
  for (size_t axis = image.size(); axis-- > 0;) {
    const Result<Value> extent = Integer(builder, image[axis]);
    position = (position * extent) + Apply(Op::kMod, {row_major, extent});
    row_major = row_major / extent;
  }
  return position;
}

Result<Value> ImportMaxPool(NodeReader& node) {
  const Value x = node.Input(0);
  const bool is_column_major = node.Flag("storage_order");
  const SlidingWindow sliding = GRANARY_TRY(ReadPool(node, x));
  Value maxima = GRANARY_TRY(Pool(Op::kMaxPool, x, sliding));
  if (!node.WantsOutput(1)) return maxima;

  const Shape image = GRANARY_TRY(SpatialShape(x));
  Result<Value> positions = ArgMaxOffsets(x, maxima, sliding.attributes);
  if (is_column_major) positions = ColumnMajor(positions, image);
  const Result<Value> images =
      InsertAxes(Reshape(Iota(node.builder, x.shape[0] * x.shape[1]), {x.shape[0], x.shape[1]}),
                 AxisRange(2, x.rank()));
  node.SetOutput(1, GRANARY_TRY((images * Integer(node.builder, ElementCount(image))) + positions));
  return maxima;
}

// Returns how many elements each window averages, by applying the same pool to a tensor of ones.
Result<Value> WindowSizes(const Value& x, const SlidingWindow& sliding, bool counts_padding) {
  Attributes pool = sliding.attributes;
  Shape counted = {1};
  double whole_window = 1;
  for (size_t axis = 0; axis < pool.window.size(); ++axis) {
    counted.push_back(x.shape[axis + 2]);
    whole_window *= static_cast<double>(pool.window[axis]);
    if (!counts_padding) continue;
    counted.back() = pool.before[axis] + counted.back() + pool.after[axis] - sliding.overhang[axis];
    pool.before[axis] = 0;
    pool.after[axis] = sliding.overhang[axis];
  }
  counted.emplace_back(1);
  const Shape none(pool.window.size(), 0);
  if (pool.before == none && pool.after == none) return Number(*x.builder, x.dtype, whole_window);
  return PoolChannelsLast(Op::kSumPool, Broadcast(Number(*x.builder, x.dtype, 1), counted), pool);
}

Result<Value> ImportAveragePool(NodeReader& node) { return AveragePool(node, node.Input(0)); }

// Returns the p-norm of the elements that `sum` adds up.
Result<Value> Norm(NodeReader& node, const auto& sum) {
  const int64_t order = node.Int("p", 2);
  if (order < 1) return Fail("p must be positive, but is {}", order);
  const auto power = static_cast<double>(order);
  const Result<Value> magnitudes = Apply(Op::kAbs, {node.Input(0)});
  if (order == 2) return Apply(Op::kSqrt, {sum(magnitudes * magnitudes)});
  return Apply(Op::kPow, {sum(Apply(Op::kPow, {magnitudes, power})), 1 / power});
}

Result<Value> ImportLpPool(NodeReader& node) {
  const SlidingWindow sliding = GRANARY_TRY(ReadPool(node, node.Input(0)));
  return Norm(node, [&](const Result<Value>& x) { return Pool(Op::kSumPool, x, sliding); });
}

Ints SpatialAxes(NodeReader& node) { return AxisRange(2, node.Input(0).rank()); }

Result<Value> ImportGlobalLpPool(NodeReader& node) {
  return Norm(node,
              [&](const Result<Value>& x) { return Reduce(Op::kReduceSum, x, SpatialAxes(node)); });
}

Result<Value> ImportGlobalAveragePool(NodeReader& node) {
  return Mean(node.Input(0), SpatialAxes(node));
}

Result<Value> ImportGlobalMaxPool(NodeReader& node) {
  return Reduce(Op::kReduceMax, node.Input(0), SpatialAxes(node));
}

constexpr auto kOperators = std::to_array<Operator>({
    {"AveragePool", 6, 1, ImportAveragePool, kCeilMode},
    {"Conv", 6, 2, ImportConv, "the window has fixed extents"},
    {"GlobalAveragePool", 6, 1, ImportGlobalAveragePool},
    {"GlobalLpPool", 6, 1, ImportGlobalLpPool},
    {"GlobalMaxPool", 6, 1, ImportGlobalMaxPool},
    {"LpPool", 6, 1, ImportLpPool, kCeilMode},
    {"MaxPool", 6, 1, ImportMaxPool, kCeilMode},
});

}  // namespace

Result<Value> AveragePool(NodeReader& node, const Value& x) {
  const SlidingWindow sliding = GRANARY_TRY(ReadPool(node, x));
  const Value sums =
      GRANARY_TRY(PoolChannelsLast(Op::kSumPool, ChannelsLast(x), sliding.attributes));
  return ChannelsFirst(sums / WindowSizes(x, sliding, node.Flag("count_include_pad")));
}

Result<Value> MaxPool(NodeReader& node, const Value& x) {
  return Pool(Op::kMaxPool, x, GRANARY_TRY(ReadPool(node, x)));
}

OperatorFamily ConvPoolOperators() { return {"Convolution and pooling", kOperators}; }

}  // namespace granary::onnx_import
