// Resize, Upsample and AffineGrid. Resizing is separable, so it is done one axis at a time: each
// output position gathers its neighbours in the input.
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/control_flow.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/symbolic.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"
#include "ir/expr/scalar.h"
#include "ir/expr/text.h"

namespace granary::onnx_import {
namespace {

// Describes how one axis is resized. Its values are f64 scalars.
struct ResizeAxis {
  int64_t axis;
  Expr from;  // The input's extent.
  Expr into;  // The output's extent.
  Value scale;
  std::optional<std::pair<Value, Value>> region;  // A crop's bounds, as fractions of the axis.
};

// Runtimes compute extents and coordinates in f32, and its rounding decides their ties, so we do
// too. That works up to this extent, where f32 still holds every half-integer. Longer axes use f64.
constexpr int64_t kLongestInF32 = int64_t{1} << 22;

Result<Value> Element(const Value& list, int64_t index) {
  return ConstantIfKnown(Cast(Reshape(SliceAxis(list, 0, index, 1), {}), DType::kF64));
}

std::optional<double> KnownReal(const Value& scalar) {
  if (!scalar.builder->IsKnown(scalar)) return std::nullopt;
  const Result<TensorData> data = scalar.builder->Compute(scalar);
  if (!data) return std::nullopt;
  return ReadScalar(data->dtype, data->bytes.view, 0).real();
}

// Returns floor(from * scale + offset).
Result<Expr> Scaled(const Expr& from, const Value& scale, double offset) {
  GraphBuilder& builder = *scale.builder;
  const auto in = [&](DType dtype) {
    return Cast((Integer(builder, from, dtype) * Cast(scale, dtype)) + offset, DType::kF64);
  };
  const Result<Value> exact = in(DType::kF64);
  const Result<Value> longer = Apply(Op::kMax, {exact, Integer(builder, from, DType::kF64)});
  const Result<Value> extent = IfLess(double{kLongestInF32}, longer, exact, in(DType::kF32));
  return builder.Extent(GRANARY_TRY(Cast(Apply(Op::kFloor, {extent}), DType::kI64)));
}

Result<Expr> ScaledExtent(const Expr& from, const Value& scale) {
  const std::optional<double> known = KnownReal(scale);
  if (known == 1) return from;
  if (known && !(*known > 0 && *known <= kMaxElements)) {
    return Fail("scale {} is out of range", *known);
  }
  if (!known) {
    GRANARY_TRY(RequireCondition(GRANARY_TRY(Apply(Op::kLess, {0.0, scale})), true,
                                 "a scale must be positive"));
  }
  // A multiple of 1/64 scales without rounding error, so the result can stay symbolic.
  constexpr int64_t kDenominator = 64;
  if (known && *known * kDenominator == std::floor(*known * kDenominator) && !from.AsInteger())
    return Quotient(from * static_cast<int64_t>(*known * kDenominator), kDenominator);
  return Scaled(from, scale, 0);
}

Result<std::vector<ResizeAxis>> FromScales(const Value& x, const Ints& axes, const Value& given) {
  const Value scales =
      GRANARY_TRY(WithContext("its scales", EnsureShape(given, {std::ssize(axes)})));
  std::vector<ResizeAxis> resizes;
  for (const int64_t axis : axes) {
    const Value scale = GRANARY_TRY(Element(scales, std::ssize(resizes)));
    resizes.push_back(
        {axis, x.shape[axis], GRANARY_TRY(ScaledExtent(x.shape[axis], scale)), scale});
  }
  return resizes;
}

Result<std::vector<ResizeAxis>> FromSizes(NodeReader& node, const Ints& axes,
                                          std::string_view policy) {
  const Value x = node.Input(0);
  const Shape sizes = GRANARY_TRY(node.Extents(3, "sizes"));
  if (sizes.size() != axes.size())
    return Mismatch("it has {} sizes for {} axes", sizes.size(), axes.size());
  const auto real = [&](const Expr& extent) { return Integer(node.builder, extent, DType::kF64); };
  std::vector<ResizeAxis> resizes;
  for (const int64_t axis : axes) {
    const Expr& from = x.shape[axis];
    const Expr& into = sizes[resizes.size()];
    const Value scale =
        GRANARY_TRY(from == into ? real(1) : real(Greatest(into, 1)) / real(Greatest(from, 1)));
    resizes.push_back({axis, from, into, scale});
  }
  if (policy == "stretch" || resizes.empty()) return resizes;

  Value common = resizes[0].scale;
  for (const ResizeAxis& resize : resizes) {
    common =
        GRANARY_TRY(Apply(policy == "not_larger" ? Op::kMin : Op::kMax, {common, resize.scale}));
  }
  for (ResizeAxis& resize : resizes) {
    resize.scale = common;
    resize.into = GRANARY_TRY(Scaled(resize.from, common, 0.5));
  }
  return resizes;
}

Result<std::vector<ResizeAxis>> ReadScalesOrSizes(NodeReader& node, bool crops) {
  const Value x = node.Input(0);
  const Ints all = AxisRange(0, x.rank());
  if (node.opset < 9) {
    const Floats scales = GRANARY_TRY(node.RequiredAttribute<Floats>("scales"));
    const TensorData data = TensorData::Of(DType::kF32, {std::ssize(scales)}, scales);
    return FromScales(x, all, GRANARY_TRY(Constant(node.builder, data)));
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
  if (!scales) return FromSizes(node, axes, policy);
  // The standard scales the region, but its reference code and ONNX Runtime scale the whole axis.
  if (crops) return Fail("cropping with scales is not supported, as it has no agreed meaning");
  return FromScales(x, axes, *scales);
}

// Reads how each axis is resized, from whichever inputs and attributes the opset uses. It omits the
// axes that are known not to change.
Result<std::vector<ResizeAxis>> ReadResizeAxes(NodeReader& node, bool crops) {
  std::vector<ResizeAxis> resizes = GRANARY_TRY(ReadScalesOrSizes(node, crops));
  const std::optional<Value> roi = node.OptionalInput(1);  // It affects only cropping.
  if (crops) {
    const int64_t count = std::ssize(resizes);
    if (!roi) return Fail("cropping needs a roi");
    const Value bounds = GRANARY_TRY(WithContext("its roi", EnsureShape(*roi, {2 * count})));
    for (const int64_t index : AxisRange(0, count)) {
      const Value start = GRANARY_TRY(Element(bounds, index));
      resizes[index].region.emplace(start, GRANARY_TRY(Element(bounds, count + index)));
    }
  }
  std::erase_if(resizes, [](const ResizeAxis& resize) {
    const auto& region = resize.region;
    return resize.from == resize.into && KnownReal(resize.scale) == 1 &&
           (!region || (KnownReal(region->first) == 0 && KnownReal(region->second) == 1));
  });
  for (const ResizeAxis& resize : resizes) {
    if (!node.builder.Require(Or(Less(0, resize.from), Equal(resize.into, 0))))
      return Mismatch("cannot resize an empty axis to {} elements", Print(resize.into));
  }
  return resizes;
}

struct Method {
  std::string mode;
  std::string coordinates = "asymmetric";
  // The default is for Upsample and opset 10: up when shrinking, and otherwise down.
  std::string rounding = "toward_fewer";
  bool antialiases = false;
  bool excludes_outside = false;
  double cubic_coefficient = 0;
  double extrapolation = 0;

  bool Crops() const { return coordinates == "tf_crop_and_resize"; }
};

Result<Method> ReadMethod(NodeReader& node) {
  if (node.opset < 11) return Method{GRANARY_TRY(node.Choice("mode", {"nearest", "linear"}))};
  std::vector<std::string_view> coordinates = {"half_pixel",         "half_pixel_symmetric",
                                               "pytorch_half_pixel", "align_corners",
                                               "asymmetric",         "tf_crop_and_resize"};
  if (node.opset < 13) coordinates.emplace_back("tf_half_pixel_for_nn");
  Method method;
  method.mode = GRANARY_TRY(node.Choice("mode", {"nearest", "linear", "cubic"}));
  method.coordinates = GRANARY_TRY(node.Choice("coordinate_transformation_mode", coordinates));
  method.rounding = GRANARY_TRY(
      node.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
  method.antialiases = node.Flag("antialias");
  method.excludes_outside = node.Flag("exclude_outside");
  method.cubic_coefficient = node.Float("cubic_coeff_a", -0.75F);
  method.extrapolation = node.Float("extrapolation_value", 0);
  if (method.antialiases && method.mode == "nearest")
    return Fail("antialias is not supported in mode nearest");
  return method;
}

// Returns the input coordinate of each output position, computed in `dtype`.
Result<Value> Sources(const ResizeAxis& resize, std::string_view coordinates, DType dtype) {
  GraphBuilder& builder = *resize.scale.builder;
  const Result<Value> at = Cast(Iota(builder, resize.into), dtype);
  const Result<Value> from = Integer(builder, resize.from, dtype);
  const Result<Value> into = Integer(builder, resize.into, dtype);
  const Result<Value> scale = Cast(resize.scale, dtype);
  if (coordinates == "asymmetric") return at / scale;
  if (coordinates == "align_corners") {
    return at * (from - 1.0) / Apply(Op::kMax, {into - 1.0, 1.0});
  }
  if (coordinates == "tf_crop_and_resize") {
    const Result<Value> start = Cast(resize.region->first, dtype);
    const Result<Value> end = Cast(resize.region->second, dtype);
    return IfLess(1.0, into,
                  (start * (from - 1.0)) + (at * (end - start) * (from - 1.0) / (into - 1.0)),
                  (start + end) * 0.5 * (from - 1.0) + (at * 0.0));
  }
  Result<Value> centres = (at + 0.5) / scale;
  if (coordinates == "tf_half_pixel_for_nn") return centres;
  if (coordinates == "pytorch_half_pixel") return IfLess(1.0, into, centres - 0.5, 0.0);
  if (coordinates == "half_pixel") return centres - 0.5;
  return (from * 0.5 * (1.0 - (into / (scale * from)))) + centres - 0.5;
}

// Returns `compute(dtype)`, which has an element for each output position, for the float type that
// suits the axis. Unless that is known to be f32, the result is `wide`, and is the concatenation of
// both, one of them cut to nothing. A select would be fused into the gather, which would then
// compute both again for each element of the tensor.
Result<Value> InSuitableType(const ResizeAxis& resize, DType wide,
                             const std::function<Result<Value>(DType)>& compute) {
  const Expr longer = Greatest(resize.from, resize.into);
  if (CanProve(LessEqual(longer, kLongestInF32))) return compute(DType::kF32);
  const auto first = [&](const Expr& count, DType dtype) -> Result<Value> {
    return Cast(SliceAxis(GRANARY_TRY(compute(dtype)), 0, 0, count), wide);
  };
  const Expr in_f64 = resize.into * OneIfLess(kLongestInF32, longer);
  return EnsureShape(
      Apply(Op::kConcat, {first(resize.into - in_f64, DType::kF32), first(in_f64, DType::kF64)}),
      {resize.into});
}

Result<Value> Nearest(const Result<Value>& source, const ResizeAxis& resize,
                      std::string_view rounding) {
  if (rounding == "round_prefer_ceil") return Apply(Op::kFloor, {source + 0.5});
  if (rounding == "round_prefer_floor") return Apply(Op::kCeil, {source - 0.5});
  Result<Value> floor = Apply(Op::kFloor, {source});
  Result<Value> ceil = Apply(Op::kCeil, {source});
  if (rounding == "toward_fewer") return IfLess(resize.scale, 1.0, ceil, floor);
  return rounding == "floor" ? floor : ceil;
}

// Turns positions into indices. One that is outside the input reads the nearest edge.
Result<Value> Clamped(const Result<Value>& positions, const ResizeAxis& resize) {
  return Clamp(Cast(positions, DType::kI64), 0.0, Integer(*resize.scale.builder, resize.from - 1));
}

// Returns the weight of a neighbour at `distance`, which must not be negative.
Result<Value> Filter(const Result<Value>& distance, const Method& method) {
  if (method.mode == "linear") return Apply(Op::kMax, {1.0 - distance, 0.0});
  const double a = method.cubic_coefficient;
  const Result<Value> near = (((distance * (a + 2)) - (a + 3)) * distance * distance) + 1.0;
  const Result<Value> far = (((((distance - 5.0) * distance) + 8.0) * distance) - 4.0) * a;
  return IfLess(distance, 1.0, near, IfLess(distance, 2.0, far, 0.0));
}

Result<Value> Blend(const Value& x, const Value& source, const ResizeAxis& resize,
                    const Method& method) {
  GraphBuilder& builder = *x.builder;
  const auto real = [&](const Expr& integer) { return Integer(builder, integer, source.dtype); };
  // Antialiasing widens the filter as much as the axis shrinks.
  const Result<Value> narrowing =
      method.antialiases ? Apply(Op::kMin, {Cast(resize.scale, source.dtype), 1.0}) : real(1);
  const double radius = method.mode == "linear" ? 1 : 2;
  Result<Value> reach = Apply(Op::kCeil, {radius / narrowing});
  // Only a scale that leaves no output could make the filter wider than this. A known number of
  // taps stays known.
  if (method.antialiases && (resize.from.AsInteger() || !builder.IsKnown(GRANARY_TRY(reach))))
    reach = Apply(Op::kMin, {reach, real(resize.from + 1) * radius});
  const Expr half = GRANARY_TRY(builder.Extent(GRANARY_TRY(Cast(reach, DType::kI64))));
  // Both are [taps, output positions].
  const Result<Value> positions = AlongAxis(Cast(Iota(builder, half * 2), source.dtype), 0, 2) +
                                  (Apply(Op::kFloor, {source}) - real(half - 1));
  Result<Value> weights = Filter(Apply(Op::kAbs, {positions - source}) * narrowing, method);
  if (method.excludes_outside) {
    weights = IfLess(positions, 0.0, 0.0, IfLess(positions, real(resize.from), weights, 0.0));
  }
  if (method.excludes_outside || method.antialiases) {
    weights = weights / Reduce(Op::kReduceSum, weights, {0});
  }
  weights = InsertAxes(Cast(weights, x.dtype), AxisRange(2, x.rank() - resize.axis + 1));
  // A neighbour of weight zero must not contribute its NaN or infinity.
  const Result<Value> terms =
      Apply(Op::kSelect, {Apply(Op::kEqual, {weights, 0.0}), 0.0,
                          Take(x, Clamped(positions, resize), resize.axis) * weights});
  return RemoveAxes(Reduce(Op::kReduceSum, terms, {resize.axis}), {resize.axis});
}

Result<Value> Resize(Value x, const std::vector<ResizeAxis>& resizes, const Method& method) {
  const bool blends = method.mode != "nearest";
  Result<Value> is_inside = Number(*x.builder, DType::kBool, 1);
  for (const ResizeAxis& resize : resizes) {
    const auto sources = [&](DType dtype) { return Sources(resize, method.coordinates, dtype); };
    const auto nearest = [&](DType dtype) {
      return Clamped(Nearest(sources(dtype), resize, method.rounding), resize);
    };
    const Value source = GRANARY_TRY(blends && x.dtype == DType::kF64
                                         ? sources(DType::kF64)
                                         : InSuitableType(resize, DType::kF64, sources));
    x = GRANARY_TRY(blends ? Blend(x, source, resize, method)
                           : Take(x, InSuitableType(resize, DType::kI64, nearest), resize.axis));
    if (!method.Crops()) continue;
    const Result<Value> last = Integer(*x.builder, resize.from - 1, source.dtype);
    const Result<Value> fits = Apply(Op::kEqual, {source, Clamp(source, 0.0, last)});
    is_inside = Apply(Op::kAnd, {is_inside, AlongAxis(fits, resize.axis, x.rank())});
  }
  if (!method.Crops()) return x;
  const Result<Value> outside = Number(*x.builder, DType::kF32, method.extrapolation);
  return Apply(Op::kSelect, {is_inside, x, Cast(outside, x.dtype)});
}

Result<Value> ImportResize(NodeReader& node) {
  const Value x = node.Input(0);
  const Method method = GRANARY_TRY(ReadMethod(node));
  const std::vector<ResizeAxis> resizes = GRANARY_TRY(ReadResizeAxes(node, method.Crops()));
  if (method.mode == "nearest" || IsFloat(x.dtype) || resizes.empty())
    return Resize(x, resizes, method);
  if (!IsInteger(x.dtype)) return Fail("interpolating {} is not supported", Name(x.dtype));
  // Integers are rounded once, after the last axis, and saturate.
  const Value real = GRANARY_TRY(Cast(x, BitSize(x.dtype) <= 16 ? DType::kF32 : DType::kF64));
  return Cast(Apply(Op::kRound, {Resize(real, resizes, method)}), x.dtype);
}

// ONNX's own definition squeezes without axes, which a symbolic batch does not allow.
Result<Value> ImportAffineGrid(NodeReader& node) {
  const Shape size = GRANARY_TRY(node.Extents(1, "size"));
  if (size.size() != 4 && size.size() != 5) return Fail("its size must be 4 or 5 numbers");
  const int64_t rank = std::ssize(size) - 2;
  const bool aligns_corners = node.Flag("align_corners");
  const Value given = node.Input(0);
  const Expr batch = given.rank() > 0 ? given.shape[0] : 1;
  GRANARY_TRY(WithContext("its batch", node.builder.Require(Equal(batch, size[0]))));
  const Value theta =
      GRANARY_TRY(WithContext("theta", EnsureShape(given, {batch, rank, rank + 1})));
  const auto column = [&](int64_t index) {
    return InsertAxes(RemoveAxes(SliceAxis(theta, 2, index, 1), {2}), AxisRange(1, rank + 1));
  };
  Result<Value> grid = column(rank);
  for (const int64_t axis : AxisRange(0, rank)) {
    const Expr& extent = size[axis + 2];
    const Result<Value> doubled = Cast(Iota(node.builder, extent), theta.dtype) * 2.0;
    const Result<Value> length =
        Integer(node.builder, aligns_corners ? Max(extent - 1, 1) : extent, theta.dtype);
    const Result<Value> line = ((aligns_corners ? doubled : doubled + 1.0) / length) - 1.0;
    grid = grid + (AlongAxis(line, axis, rank + 1) * column(rank - 1 - axis));  // x comes first.
  }
  return grid;
}

constexpr auto kOperators = std::to_array<Operator>({
    {"AffineGrid", 20, 2, ImportAffineGrid},
    {"Resize", 10, 1, ImportResize, "cropping needs sizes; bool only in mode nearest"},
    {"Upsample", 7, 1, ImportResize},
});

}  // namespace

OperatorFamily ResizeOperators() { return {"Resizing", kOperators}; }

}  // namespace granary::onnx_import
