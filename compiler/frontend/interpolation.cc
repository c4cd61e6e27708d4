#include "compiler/frontend/interpolation.h"

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/index_ops.h"
#include "compiler/frontend/shape_checks.h"

namespace granary::frontend {
namespace {

// Returns the `count` pixels around each coordinate, with their distances in place of weights.
Result<Taps> Neighbours(const Result<Value>& coordinates, int64_t count) {
  const Value x = GRANARY_TRY(InsertAxes(coordinates, {GRANARY_TRY(coordinates).rank()}));
  const Result<Value> below = Apply(Op::kFloor, {x});
  const Result<Value> offsets = Iota(*x.builder, count) - Integer(*x.builder, (count / 2) - 1);
  const auto far = static_cast<double>(kMaxElements);  // Leaves room to add the offsets.
  const Value positions = GRANARY_TRY(Cast(Clamp(below, -far, far), DType::kI64) + offsets);
  const Value distances = GRANARY_TRY(Apply(Op::kAbs, {x - below - Cast(offsets, x.dtype)}));
  return Taps{positions, distances};
}

}  // namespace

Result<Taps> NearestTaps(const Result<Value>& coordinates) {
  const Value x = GRANARY_TRY(InsertAxes(coordinates, {GRANARY_TRY(coordinates).rank()}));
  const Value positions = GRANARY_TRY(Cast(Apply(Op::kRound, {x}), DType::kI64));
  return Taps{positions, GRANARY_TRY(Broadcast(Number(*x.builder, x.dtype, 1), x.shape))};
}

Result<Taps> LinearTaps(const Result<Value>& coordinates) {
  const auto [positions, distances] = GRANARY_TRY(Neighbours(coordinates, 2));
  return Taps{positions, GRANARY_TRY(1.0 - distances)};
}

// Keys' cubic convolution kernel.
Result<Taps> CubicTaps(const Result<Value>& coordinates) {
  constexpr double kA = -0.75;
  const auto [positions, d] = GRANARY_TRY(Neighbours(coordinates, 4));
  const Result<Value> inner = ((((kA + 2) * d) - (kA + 3)) * d * d) + 1.0;
  const Result<Value> outer = kA * (d - 1.0) * (d - 2.0) * (d - 2.0);
  return Taps{positions, GRANARY_TRY(IfLess(d, 1.0, inner, outer))};
}

Result<Value> Interpolate(const Result<Value>& images, const Result<Value>& batch,
                          std::span<const Taps> axes, Op reduction) {
  const Value x = GRANARY_TRY(images);
  const int64_t first = GRANARY_TRY(batch).rank();
  const int64_t end = first + std::ssize(axes);
  const Ints tap_axes = AxisRange(first, end);

  Result<Value> pixel = InsertAxes(batch, tap_axes);
  Result<Value> weight = Number(*x.builder, x.dtype, 1);
  Result<Value> is_inside = Number(*x.builder, DType::kBool, 1);
  for (int64_t axis = 0; axis < std::ssize(axes); ++axis) {
    Ints others = tap_axes;
    others.erase(others.begin() + axis);
    const Result<Value> extent = Integer(*x.builder, x.shape[axis + 1]);
    const Result<Value> wanted = InsertAxes(axes[axis].positions, others);
    const Result<Value> nearest = Clamp(wanted, 0.0, extent - 1.0);
    pixel = (pixel * extent) + nearest;
    weight = weight * Cast(InsertAxes(axes[axis].weights, others), x.dtype);
    is_inside = Apply(Op::kAnd, {is_inside, Apply(Op::kEqual, {wanted, nearest})});
  }
  const Expr pixels = ElementCount(std::span(x.shape).first(x.rank() - 1));
  const Result<Value> terms =
      Take(Reshape(x, {pixels, x.shape.back()}), pixel) * InsertAxes(weight, {end});
  const Result<Value> kept = Apply(Op::kSelect, {InsertAxes(is_inside, {end}), terms, 0.0});
  return RemoveAxes(Reduce(reduction, kept, tap_axes), tap_axes);
}

}  // namespace granary::frontend
