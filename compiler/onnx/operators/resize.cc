// Resize, one axis at a time: each output position gathers its neighbours in the input. Also
// the grid of coordinates for an affine resampling.
#include <array>
#include <string>
#include <vector>

#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/operators/operators.h"
#include "compiler/onnx/operators/resize_axes.h"

namespace granary::onnx_import {
namespace {

struct Method {
  std::string mode;
  std::string coordinates = "asymmetric";
  std::string rounding = "toward_fewer";  // That of Upsample, and of Resize in opset 10.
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
  if (method.antialiases && method.mode == "nearest") return Fail("antialias needs interpolation");
  return method;
}

Result<Value> Real(const Stretch& stretch, const Expr& integer) {
  return Integer(*stretch.scale.builder, integer, DType::kF32);
}

// Where in the input each output position lies. In float32, which decides ties as runtimes do.
Result<Value> Sources(const Stretch& stretch, std::string_view coordinates) {
  const Result<Value> at = Cast(Iota(*stretch.scale.builder, stretch.into), DType::kF32);
  const Result<Value> from = Real(stretch, stretch.from);
  const Result<Value> into = Real(stretch, stretch.into);
  if (coordinates == "asymmetric") return at / stretch.scale;
  if (coordinates == "align_corners") {
    return at * (from - 1.0) / Apply(Op::kMax, {into - 1.0, 1.0});
  }
  if (coordinates == "tf_crop_and_resize") {
    const auto& [start, end] = *stretch.region;
    return IfLess(1.0, into,
                  (start * (from - 1.0)) + (at * (end - start) * (from - 1.0) / (into - 1.0)),
                  (start + end) * 0.5 * (from - 1.0) + (at * 0.0));
  }
  Result<Value> centres = (at + 0.5) / stretch.scale;
  if (coordinates == "tf_half_pixel_for_nn") return centres;
  if (coordinates == "pytorch_half_pixel") return IfLess(1.0, into, centres - 0.5, 0.0);
  if (coordinates == "half_pixel") return centres - 0.5;
  return (from * 0.5 * (1.0 - (into / (stretch.scale * from)))) + centres - 0.5;
}

Result<Value> Nearest(const Result<Value>& source, const Stretch& stretch,
                      std::string_view rounding) {
  if (rounding == "round_prefer_ceil") return Apply(Op::kFloor, {source + 0.5});
  if (rounding == "round_prefer_floor") return Apply(Op::kCeil, {source - 0.5});
  Result<Value> floor = Apply(Op::kFloor, {source});
  Result<Value> ceil = Apply(Op::kCeil, {source});
  if (rounding == "toward_fewer") return IfLess(stretch.scale, 1.0, ceil, floor);
  return rounding == "floor" ? floor : ceil;
}

// The edge stands in for a position outside the input.
Result<Value> TakeClamped(const Value& x, const Result<Value>& positions, const Stretch& stretch) {
  const Result<Value> inside =
      Clamp(Cast(positions, DType::kI64), 0.0, Integer(*x.builder, stretch.from - 1));
  return Apply(Op::kGather, {x, inside}, {.axis = stretch.axis});
}

// The weight of a neighbour at `distance`, which is not negative.
Result<Value> Filter(const Result<Value>& distance, const Method& method) {
  if (method.mode == "linear") return Apply(Op::kMax, {1.0 - distance, 0.0});
  const double a = method.cubic_coefficient;
  const Result<Value> near = (((distance * (a + 2)) - (a + 3)) * distance * distance) + 1.0;
  const Result<Value> far = (((((distance - 5.0) * distance) + 8.0) * distance) - 4.0) * a;
  return IfLess(distance, 1.0, near, IfLess(distance, 2.0, far, 0.0));
}

Result<Value> Blend(const Value& x, const Result<Value>& source, const Stretch& stretch,
                    const Method& method) {
  GraphBuilder& builder = *x.builder;
  // Antialiasing widens the filter as much as the axis shrinks.
  const Result<Value> narrowing =
      method.antialiases ? Apply(Op::kMin, {stretch.scale, 1.0}) : Real(stretch, 1);
  const Result<Value> reach = Apply(Op::kCeil, {(method.mode == "linear" ? 1.0 : 2.0) / narrowing});
  const Expr half = GRANARY_TRY(builder.Extent(GRANARY_TRY(Cast(reach, DType::kI64))));
  // Both are [taps, output positions].
  const Result<Value> positions = AlongAxis(Cast(Iota(builder, half * 2), DType::kF32), 0, 2) +
                                  (Apply(Op::kFloor, {source}) - Real(stretch, half - 1));
  Result<Value> weights = Filter(Apply(Op::kAbs, {positions - source}) * narrowing, method);
  if (method.excludes_outside) {
    weights =
        IfLess(positions, 0.0, 0.0, IfLess(positions, Real(stretch, stretch.from), weights, 0.0));
  }
  if (method.excludes_outside || method.antialiases) {
    weights = weights / Reduce(Op::kReduceSum, weights, {0});
  }
  weights = InsertAxes(Cast(weights, x.dtype), AxisRange(2, x.rank() - stretch.axis + 1));
  // A neighbour without weight must not pass on its NaN or infinity.
  const Result<Value> terms = Apply(Op::kSelect, {Apply(Op::kEqual, {weights, 0.0}), 0.0,
                                                  TakeClamped(x, positions, stretch) * weights});
  return RemoveAxes(Reduce(Op::kReduceSum, terms, {stretch.axis}), {stretch.axis});
}

Result<Value> Resize(Value x, const std::vector<Stretch>& stretches, const Method& method) {
  if (method.mode != "nearest" && !IsFloat(x.dtype)) return Fail("only floats can be interpolated");
  Result<Value> is_inside = Number(*x.builder, DType::kBool, 1);
  for (const Stretch& stretch : stretches) {
    const Result<Value> source = Sources(stretch, method.coordinates);
    x = GRANARY_TRY(method.mode == "nearest"
                        ? TakeClamped(x, Nearest(source, stretch, method.rounding), stretch)
                        : Blend(x, source, stretch, method));
    if (!method.Crops()) continue;
    const Result<Value> fits =
        Apply(Op::kEqual, {source, Clamp(source, 0.0, Real(stretch, stretch.from - 1))});
    is_inside = Apply(Op::kAnd, {is_inside, AlongAxis(fits, stretch.axis, x.rank())});
  }
  return method.Crops() ? Apply(Op::kSelect, {is_inside, x, method.extrapolation}) : x;
}

Result<Value> ImportResize(NodeReader& node) {
  const Method method = GRANARY_TRY(ReadMethod(node));
  const StretchRules rules = {.crops = method.Crops(),
                              .aligns_corners = method.coordinates == "align_corners"};
  return Resize(node.Input(0), GRANARY_TRY(ReadStretches(node, rules)), method);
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
  const Value theta = GRANARY_TRY(WithContext("theta", Expect(given, {batch, rank, rank + 1})));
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
    {"Resize", 10, 1, ImportResize,
     "only floats are interpolated; cropping needs sizes, and align_corners sizes or known scales "
     "that give whole extents"},
    {"Upsample", 7, 1, ImportResize},
});

}  // namespace

OperatorFamily ResizeOperators() { return {"Resizing", kOperators}; }

}  // namespace granary::onnx_import
