#include "compiler/onnx/operators/resize_axes.h"

#include <cmath>
#include <string>

#include "compiler/frontend/tensor_ops.h"
#include "ir/expr/scalar.h"
#include "ir/expr/text.h"

namespace granary::onnx_import {
namespace {

// Positions are computed in float32, which counts exactly up to here, in halves.
constexpr int64_t kMaxResizedExtent = int64_t{1} << 22;

Result<Value> Element(const Value& list, int64_t index) {
  return ConstantIfKnown(Cast(Reshape(SliceAxis(list, 0, index, 1), {}), DType::kF32));
}

std::optional<double> KnownReal(const Value& scalar) {
  if (!scalar.builder->IsKnown(scalar)) return std::nullopt;
  const Result<TensorData> data = scalar.builder->Compute(scalar);
  if (!data) return std::nullopt;
  return ReadScalar(data->dtype, data->bytes.view, 0).real();
}

Result<Expr> Floor(const Result<Value>& real) {
  const Value integer = GRANARY_TRY(Cast(Apply(Op::kFloor, {real}), DType::kI64));
  return integer.builder->Extent(integer);
}

// The standard aligns corners with the unrounded extent, and ONNX Runtime with the rounded one.
Result<Expr> ScaledExtent(const Expr& from, const Value& scale, bool must_be_whole) {
  GraphBuilder& builder = *scale.builder;
  const std::optional<double> known = KnownReal(scale);
  if (known == 1) return from;
  if (known && !(*known > 0 && *known <= kMaxResizedExtent)) {
    return Fail("scale {} is out of range", *known);
  }
  const auto unagreed = [&] {
    return Fail(
        "align_corners has no agreed meaning unless the scales are known to give whole extents");
  };
  // Such a scale multiplies without rounding, so a symbolic extent stays one.
  constexpr int64_t kDenominator = 64;
  if (known && *known * kDenominator == std::floor(*known * kDenominator) && !from.AsInteger()) {
    const Expr parts = from * static_cast<int64_t>(*known * kDenominator);
    if (must_be_whole && !builder.Require(Equal(FloorMod(parts, kDenominator), 0)))
      return unagreed();
    return Quotient(parts, kDenominator);
  }
  const Value exact = GRANARY_TRY(Integer(builder, from, DType::kF32) * scale);
  const std::optional<double> product = KnownReal(exact);
  if (must_be_whole && !(product && *product == std::floor(*product))) return unagreed();
  return Floor(exact);
}

Result<std::vector<Stretch>> FromScales(const Value& x, const Ints& axes, const Value& given,
                                        const StretchRules& rules) {
  // The standard scales the region, and its reference and ONNX Runtime the whole axis.
  if (rules.crops) return Fail("cropping has no agreed meaning with scales");
  const Value scales = GRANARY_TRY(WithContext("its scales", Expect(given, {std::ssize(axes)})));
  std::vector<Stretch> stretches;
  for (const int64_t axis : axes) {
    const Value scale = GRANARY_TRY(Element(scales, std::ssize(stretches)));
    const Expr into = GRANARY_TRY(ScaledExtent(x.shape[axis], scale, rules.aligns_corners));
    stretches.push_back({axis, x.shape[axis], into, scale});
  }
  return stretches;
}

Result<std::vector<Stretch>> FromSizes(NodeReader& node, const Ints& axes,
                                       std::string_view policy) {
  const Value x = node.Input(0);
  const Shape sizes = GRANARY_TRY(node.Extents(3, "sizes"));
  if (sizes.size() != axes.size())
    return Fail("it has {} sizes for {} axes", sizes.size(), axes.size());
  const auto real = [&](const Expr& extent) { return Integer(node.builder, extent, DType::kF32); };
  std::vector<Stretch> stretches;
  for (const int64_t axis : axes) {
    const Expr& from = x.shape[axis];
    const Expr& into = sizes[stretches.size()];
    const Value scale =
        GRANARY_TRY(from == into ? real(1) : real(Greatest(into, 1)) / real(Greatest(from, 1)));
    stretches.push_back({axis, from, into, scale});
  }
  if (policy == "stretch" || stretches.empty()) return stretches;

  Value common = stretches[0].scale;
  for (const Stretch& stretch : stretches) {
    common =
        GRANARY_TRY(Apply(policy == "not_larger" ? Op::kMin : Op::kMax, {common, stretch.scale}));
  }
  for (Stretch& stretch : stretches) {
    stretch.scale = common;
    stretch.into = GRANARY_TRY(Floor((real(stretch.from) * common) + 0.5));
  }
  return stretches;
}

Result<std::vector<Stretch>> ReadAll(NodeReader& node, const StretchRules& rules) {
  const Value x = node.Input(0);
  const Ints all = AxisRange(0, x.rank());
  if (node.opset < 9) {
    const Floats scales = GRANARY_TRY(node.RequiredAttribute<Floats>("scales"));
    const TensorData data = TensorData::Of(DType::kF32, {std::ssize(scales)}, scales);
    return FromScales(x, all, GRANARY_TRY(Constant(node.builder, data)), rules);
  }
  // In opset 11, an empty tensor stands for an input that is left out.
  const auto given = [&](size_t index) {
    const std::optional<Value> input = node.OptionalInput(index);
    return input && ElementCount(input->shape) != 0 ? input : std::nullopt;
  };
  const std::optional<Value> scales = given(node.opset < 11 ? 1 : 2);
  if (scales.has_value() == (node.opset >= 11 && given(3))) {
    return Fail("it must have either scales or sizes");
  }
  const Ints axes = GRANARY_TRY(ResolveAxes(node.Attribute<Ints>("axes").value_or(all), x.rank()));
  const std::string policy = GRANARY_TRY(
      node.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}));
  if (scales) return FromScales(x, axes, *scales, rules);
  if (policy != "stretch" && (rules.aligns_corners || rules.crops)) {
    return Fail("an aspect ratio policy has no agreed meaning with aligned corners or cropping");
  }
  return FromSizes(node, axes, policy);
}

}  // namespace

Result<std::vector<Stretch>> ReadStretches(NodeReader& node, const StretchRules& rules) {
  std::vector<Stretch> stretches = GRANARY_TRY(ReadAll(node, rules));
  const std::optional<Value> roi = node.OptionalInput(1);  // Bears only on cropping.
  if (rules.crops) {
    const int64_t count = std::ssize(stretches);
    if (!roi) return Fail("cropping needs a roi");
    const Value bounds = GRANARY_TRY(WithContext("its roi", Expect(*roi, {2 * count})));
    for (const int64_t index : AxisRange(0, count)) {
      const Value start = GRANARY_TRY(Element(bounds, index));
      stretches[index].region.emplace(start, GRANARY_TRY(Element(bounds, count + index)));
    }
  }
  std::erase_if(stretches, [](const Stretch& stretch) {
    const auto& region = stretch.region;
    return stretch.from == stretch.into && KnownReal(stretch.scale) == 1 &&
           (!region || (KnownReal(region->first) == 0 && KnownReal(region->second) == 1));
  });
  for (const Stretch& stretch : stretches) {
    const Expr can_fill = Or(Less(0, stretch.from), Equal(stretch.into, 0));
    const Expr is_modest = LessEqual(Max(stretch.from, stretch.into), kMaxResizedExtent);
    if (!node.builder.Require(can_fill) || !node.builder.Require(is_modest)) {
      return Fail("cannot resize {} elements to {}: both must be from 1 to {}", Print(stretch.from),
                  Print(stretch.into), kMaxResizedExtent);
    }
  }
  return stretches;
}

}  // namespace granary::onnx_import
