// Normalisation, softmax included.
#include "compiler/onnx/operators/normalization.h"

#include <array>
#include <optional>
#include <span>
#include <utility>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/activation.h"
#include "compiler/onnx/operators/operators.h"
#include "ir/expr/text.h"

namespace granary::onnx_import {
namespace {

double Epsilon(NodeReader& node) { return node.Float("epsilon", 1e-5F); }

// Returns the type of the statistics that the node outputs. They are always computed in the input's
// own type, or in f32 if that is narrower.
Result<DType> StashType(NodeReader& node) {
  constexpr int64_t kFloat32 = 1;
  return WithContext("stash_type", DTypeFromOnnx(node.Int("stash_type", kFloat32)));
}

}  // namespace

Result<Value> Standardize(const Result<Value>& x, int64_t axis, double epsilon) {
  return Apply(Op::kLayerNorm, {x}, {.axis = axis, .epsilon = epsilon});
}

Result<Value> StandardizeGroups(const Value& x, int64_t groups, double epsilon) {
  if (x.rank() < 2 || groups < 1 || groups > kMaxElements ||
      !x.builder->Require(Equal(FloorMod(x.shape[1], groups), 0))) {
    return Mismatch("shape {} does not make {} groups of channels", Print(x.shape), groups);
  }
  const Shape grouped = {
      x.shape[0], groups,
      FloorDiv(x.shape[1], groups) * ElementCount(std::span(x.shape).subspan(2))};
  return Standardize(Reshape(x, grouped), 2, epsilon);
}

Result<Value> InverseRms(const Result<Value>& x, int64_t axis, double epsilon) {
  const Ints axes = AxisRange(axis, GRANARY_TRY(x).rank());
  return 1.0 / Apply(Op::kSqrt, {Mean(x * x, axes) + epsilon});
}

Result<Value> ImportRmsNormalization(NodeReader& node) {
  const Value x = GRANARY_TRY(Widened(node.Input(0)));
  const Value scale = GRANARY_TRY(Widened(node.Input(1)));
  const int64_t axis = GRANARY_TRY(node.Axis(-1, x.rank()));
  GRANARY_TRY(StashType(node));
  const Result<Value> normalized =
      Apply(Op::kRmsNorm, {x}, {.axis = axis, .epsilon = Epsilon(node)});
  return Rounded(Cast(normalized, scale.dtype) * BroadcastableTo(scale, x.shape),
                 node.Input(1).dtype);
}

namespace {

// The scale is computed once, ahead of time. Folding the mean into the shift as well would cancel
// catastrophically where it is large beside the deviation.
Result<Value> ImportBatchNormalization(NodeReader& node) {
  const double momentum = node.Float("momentum", 0.9F);  // It affects only training.
  if (node.opset < 7 && !node.Flag("is_test")) return Fail("training is supported from opset 14");
  const Value x = GRANARY_TRY(Widened(node.Input(0)));
  const bool is_per_element = node.opset < 9 && !node.Flag("spatial", true) && x.rank() > 1;
  const auto statistic = [&](size_t index) {
    const Value given = node.Input(index);
    if (x.rank() == 1) return Cast(EnsureShape(given, {1}), x.dtype);  // That is one channel.
    return Cast(is_per_element ? EnsureShape(given, {x.shape.begin() + 1, x.shape.end()})
                               : PerChannel(given, x),
                x.dtype);
  };
  Result<Value> mean = statistic(3);
  Result<Value> variance = statistic(4);
  if (node.opset >= 14 && node.Flag("training_mode")) {
    Ints axes = AxisRange(0, x.rank());
    std::erase(axes, 1);
    mean = Mean(x, axes);
    variance = Mean((x - mean) * (x - mean), axes);
    for (const auto& [output, current] : {std::pair(1, mean), std::pair(2, variance)}) {
      const Result<Value> running = (statistic(output + 2) * momentum) + (current * (1 - momentum));
      const Value given = node.Input(output + 2);
      node.SetOutput(output, GRANARY_TRY(Rounded(Reshape(running, given.shape), given.dtype)));
    }
  }
  const Result<Value> scale = statistic(1) / Apply(Op::kSqrt, {variance + Epsilon(node)});
  return Rounded(((x - mean) * scale) + statistic(2), node.Input(0).dtype);
}

// Before opset 17 this is ONNX Runtime's operator, whose result has the type of the scale.
Result<Value> ImportLayerNormalization(NodeReader& node) {
  const Value x = GRANARY_TRY(Widened(node.Input(0)));
  const int64_t axis = GRANARY_TRY(node.Axis(-1, x.rank()));
  const DType stash_type = GRANARY_TRY(StashType(node));
  if (node.WantsOutput(1) || node.WantsOutput(2)) {
    const Result<Value> mean = Mean(x, AxisRange(axis, x.rank()));
    node.SetOutput(1, GRANARY_TRY(Cast(mean, stash_type)));
    node.SetOutput(2, GRANARY_TRY(Cast(InverseRms(x - mean, axis, Epsilon(node)), stash_type)));
  }
  const Value scale = GRANARY_TRY(Widened(node.Input(1)));
  const Result<Value> scaled =
      Cast(Standardize(x, axis, Epsilon(node)), scale.dtype) * BroadcastableTo(scale, x.shape);
  const std::optional<Value> bias = node.OptionalInput(2);
  return Rounded(bias ? scaled + BroadcastableTo(Widened(*bias), x.shape) : scaled,
                 node.Input(node.opset < 17 ? 1 : 0).dtype);
}

Result<Value> ScaleAndShiftChannels(NodeReader& node, const Result<Value>& normalized) {
  const Value x = GRANARY_TRY(normalized);
  return (x * PerChannel(node.Input(1), x)) + PerChannel(node.Input(2), x);
}

Result<Value> ImportInstanceNormalization(NodeReader& node) {
  return ScaleAndShiftChannels(node, Standardize(node.Input(0), 2, Epsilon(node)));
}

Result<Value> ImportGroupNormalization(NodeReader& node) {
  const Value x = node.Input(0);
  const int64_t groups = GRANARY_TRY(node.RequiredAttribute<int64_t>("num_groups"));
  GRANARY_TRY(StashType(node));
  const Result<Value> normalized = StandardizeGroups(x, groups, Epsilon(node));
  // Before opset 21 there is a scale and a shift for each group.
  if (node.opset < 21) return Reshape(ScaleAndShiftChannels(node, normalized), x.shape);
  return ScaleAndShiftChannels(node, Reshape(normalized, x.shape));
}

Result<Value> ImportLpNormalization(NodeReader& node) {
  const Value x = node.Input(0);
  const int64_t axis = GRANARY_TRY(node.Axis(-1, x.rank()));
  const int64_t order = node.Int("p", 2);
  if (order != 1 && order != 2) return Fail("p must be 1 or 2, but is {}", order);
  const Result<Value> norm = order == 1 ? Reduce(Op::kReduceSum, Apply(Op::kAbs, {x}), {axis})
                                        : Apply(Op::kSqrt, {Reduce(Op::kReduceSum, x * x, {axis})});
  return Apply(Op::kSelect, {Apply(Op::kEqual, {norm, 0.0}), 0.0, x / norm});
}

// ONNX's own definition subtracts the squared mean from the mean square, which cancels to noise or
// to less than 0 where the values lie far from 0.
Result<Value> ImportMeanVarianceNormalization(NodeReader& node) {
  constexpr float kEpsilon = 1e-9F;
  const double epsilon = node.opset < 29 ? kEpsilon : node.Float("epsilon", kEpsilon);
  const Value x = node.Input(0);
  const Ints given = node.Attribute<Ints>("axes").value_or(Ints{0, 2, 3});
  const Ints axes =
      given.empty() ? AxisRange(0, x.rank()) : GRANARY_TRY(ResolveAxes(given, x.rank()));
  // The mean is clamped to the data's range. Otherwise so small an epsilon would turn the rounding
  // error in a constant input's mean into 1 or -1.
  const Result<Value> centered =
      x - Clamp(Mean(x, axes), Reduce(Op::kReduceMin, x, axes), Reduce(Op::kReduceMax, x, axes));
  return centered / (Apply(Op::kSqrt, {Mean(centered * centered, axes)}) + epsilon);
}

// The sum over neighbouring channels is a sum pool that treats them as a spatial axis.
Result<Value> ImportLrn(NodeReader& node) {
  const Value x = node.Input(0);
  const int64_t size = GRANARY_TRY(node.RequiredAttribute<int64_t>("size"));
  if (x.rank() < 2) return Mismatch("the input has rank {}, and so no channels", x.rank());
  if (size < 1 || size > kMaxElements) return Fail("size {} is out of range", size);
  const Shape rows = {x.shape[0], x.shape[1], ElementCount(std::span(x.shape).subspan(2))};
  const Attributes pool = {.window = {size},
                           .steps = {1},
                           .dilations = {1},
                           .before = {(size - 1) / 2},
                           .after = {size / 2}};
  const Result<Value> sums = Reshape(Apply(Op::kSumPool, {Reshape(x * x, rows)}, pool), x.shape);
  const double factor = node.Float("alpha", 1e-4F) / static_cast<double>(size);
  return x / Apply(Op::kPow, {(sums * factor) + node.Float("bias", 1), node.Float("beta", 0.75F)});
}

Result<Value> Softmax(const Result<Value>& x, int64_t axis) {
  return Apply(Op::kSoftmax, {x}, {.axis = axis});
}

// The maximum's own term, which is 1, is left out of the sum and restored by Log1p. Otherwise a
// likely class's loss would round to 0. The two sums and the result share no value of the size of
// `x`, since that would be stored.
Result<Value> LogSoftmax(const Result<Value>& x, int64_t axis) {
  const Result<Value> maximum = Reduce(Op::kReduceMax, x, {axis});
  const Result<Value> gap = maximum - x;
  const Result<Value> lesser = IfLess(0.0, gap, Apply(Op::kExp, {Apply(Op::kNeg, {gap})}), gap);
  const Result<Value> is_maximum = Apply(Op::kEqual, {x, maximum});
  const Result<Value> maxima =
      Reduce(Op::kReduceSum, Cast(is_maximum, GRANARY_TRY(x).dtype), {axis});
  return x - maximum - Log1p(Reduce(Op::kReduceSum, lesser, {axis}) + (maxima - 1.0));
}

// Before opset 13, the axis and all that follow it are normalised together.
template <Result<Value> (*kNormalize)(const Result<Value>&, int64_t)>
Result<Value> ImportSoftmax(NodeReader& node) {
  const Value x = node.Input(0);
  if (node.opset >= 13) return kNormalize(x, GRANARY_TRY(node.Axis(-1, x.rank())));
  const int64_t axis = GRANARY_TRY(node.Axis(1, x.rank()));
  Shape rows(x.shape.begin(), x.shape.begin() + axis);
  rows.push_back(ElementCount(std::span(x.shape).subspan(axis)));
  return Reshape(kNormalize(Reshape(x, rows), axis), x.shape);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"BatchNormalization", 6, 5, ImportBatchNormalization, "training only from opset 14",
     ShortFloats::kKept},
    {"GroupNormalization", 18, 3, ImportGroupNormalization},
    {"InstanceNormalization", 6, 3, ImportInstanceNormalization},
    {"LRN", 6, 1, ImportLrn},
    {"LayerNormalization", 6, 2, ImportLayerNormalization, "", ShortFloats::kKept},
    {"LogSoftmax", 6, 1, ImportSoftmax<LogSoftmax>},
    {"LpNormalization", 6, 1, ImportLpNormalization},
    {"MeanVarianceNormalization", 9, 1, ImportMeanVarianceNormalization},
    {"RMSNormalization", 23, 2, ImportRmsNormalization, "", ShortFloats::kKept},
    {"Softmax", 6, 1, ImportSoftmax<Softmax>},
});

}  // namespace

OperatorFamily NormalizationOperators() { return {"Normalisation", kOperators}; }

}  // namespace granary::onnx_import
