// Defines reductions, pools, softmax and the norms.

#include <algorithm>
#include <limits>
#include <numeric>
#include <optional>

#include "compiler/lower/program_builder.h"

namespace granary {
namespace {

using Axes = std::vector<int64_t>;

Expr Divide(const Expr& a, const Expr& b) { return Expr::Make(ExprKind::kDiv, {a, b}); }

// Reduces `element` over some axes of `shape`. The result keeps those axes, with extent 1.
Tensor ReduceAxes(ProgramBuilder& builder, std::string_view role, ExprKind combiner, Shape shape,
                  const Axes& axes, const ProgramBuilder::Element& element) {
  Shape domain;
  for (const int64_t axis : axes) domain.push_back(std::exchange(shape[axis], 1));
  return builder.Reduce(role, shape, combiner, domain, [&](Indices at, const Indices& over) {
    for (size_t i = 0; i < axes.size(); ++i) at[axes[i]] = over[i];
    return element(at);
  });
}

Tensor ReduceAxes(ProgramBuilder& builder, std::string_view role, ExprKind combiner, Tensor input,
                  const Axes& axes) {
  return ReduceAxes(builder, role, combiner, builder.ShapeOf(input), axes,
                    [&](const Indices& at) { return builder.Read(input, at); });
}

Tensor Map(ProgramBuilder& builder, std::string_view role, Tensor input,
           const std::function<Expr(const Expr&)>& function) {
  return builder.Compute(role, builder.ShapeOf(input),
                         [&](const Indices& at) { return function(builder.Read(input, at)); });
}

Tensor Pool(ProgramBuilder& builder, const Node& pool, ExprKind combiner, Tensor input) {
  const Attributes& sliding = pool.attributes;
  const Tensor padded =
      PadSpatialAxes(builder, input, sliding, Identity(combiner, pool.info.dtype));
  return builder.Reduce(Name(pool.op), pool.info.shape, combiner, ToShape(sliding.window),
                        [&](const Indices& at, const Indices& offsets) {
                          return builder.Read(padded, InWindow(sliding, at, offsets));
                        });
}

Expr CountOver(const Shape& shape, const Axes& axes) {
  Shape extents;
  for (const int64_t axis : axes) extents.push_back(shape[axis]);
  return ElementCount(extents);
}

// The sum is in f64, so that the mean of equal values is exactly that value. A norm would magnify
// any difference.
Tensor Mean(ProgramBuilder& builder, Tensor input, const Axes& axes) {
  const Shape shape = builder.ShapeOf(input);
  const Tensor sum = ReduceAxes(
      builder, "sum", ExprKind::kAdd, shape, axes,
      [&](const Indices& at) { return Expr::Cast(DType::kF64, builder.Read(input, at)); });
  return Map(builder, "mean", sum, [&](const Expr& total) {
    const Expr count = Expr::Cast(DType::kF64, CountOver(shape, axes));
    return Expr::Cast(builder.TypeOf(input), Divide(total, count));
  });
}

// Layer norm is the RMS norm of the input minus its mean. The variance takes a second pass over the
// input, because the one-pass formula suffers catastrophic cancellation.
Tensor Norm(ProgramBuilder& builder, const Node& norm, Tensor input) {
  const Shape shape = builder.ShapeOf(input);
  const DType dtype = builder.TypeOf(input);
  Axes axes(shape.size() - norm.attributes.axis);
  std::ranges::iota(axes, norm.attributes.axis);

  const auto mean =
      norm.op == Op::kLayerNorm ? std::optional(Mean(builder, input, axes)) : std::nullopt;
  const auto term = [&](const Indices& at) {
    const Expr element = builder.Read(input, at);
    return mean ? element - builder.ReadBroadcast(*mean, at) : element;
  };
  const Tensor squares = ReduceAxes(builder, "squares", ExprKind::kAdd, shape, axes,
                                    [&](const Indices& at) { return term(at) * term(at); });
  const Tensor scale = Map(builder, "scale", squares, [&](const Expr& total) {
    const Expr count = Expr::Cast(dtype, CountOver(shape, axes));
    const Expr variance = Divide(total, count) + Expr::Number(dtype, norm.attributes.epsilon);
    return Divide(Expr::Number(dtype, 1), Expr::Make(ExprKind::kSqrt, {variance}));
  });
  return builder.Compute(Name(norm.op), shape, [&](const Indices& at) {
    return term(at) * builder.ReadBroadcast(scale, at);
  });
}

}  // namespace

Tensor Softmax(ProgramBuilder& builder, Tensor input, int64_t axis, ZeroRows zero_rows,
               std::optional<Tensor> sink) {
  const Shape shape = builder.ShapeOf(input);
  const auto number = [&](double value) { return Expr::Number(builder.TypeOf(input), value); };
  const auto unless_masked = [&](const Expr& value, const Expr& is_masked) {
    return zero_rows == ZeroRows::kMasked ? Select(is_masked, number(0), value) : value;
  };
  Tensor largest = ReduceAxes(builder, "largest", ExprKind::kMax, input, {axis});
  const Shape rows = builder.ShapeOf(largest);
  if (sink) {
    largest = builder.Compute("peak", rows, [&](const Indices& at) {
      return Max(builder.Read(largest, at), builder.ReadBroadcast(*sink, at));
    });
  }
  const auto power = [&](const Expr& element, const Indices& at) {
    const Expr shift = builder.ReadBroadcast(largest, at);
    const Expr is_masked = Equal(shift, number(-std::numeric_limits<double>::infinity()));
    return Expr::Make(ExprKind::kExp, {element - unless_masked(shift, is_masked)});
  };
  const Tensor exponentials = builder.Compute(
      "powers", shape, [&](const Indices& at) { return power(builder.Read(input, at), at); });
  Tensor sum = ReduceAxes(builder, "sum", ExprKind::kAdd, exponentials, {axis});
  if (sink) {
    sum = builder.Compute("total", rows, [&](const Indices& at) {
      return builder.Read(sum, at) + power(builder.ReadBroadcast(*sink, at), at);
    });
  }
  const Tensor scale = Map(builder, "scale", sum, [&](const Expr& total) {
    return unless_masked(Divide(number(1), total), Equal(total, number(0)));
  });
  const Tensor softmax = builder.Compute("softmax", shape, [&](const Indices& at) {
    return builder.Read(exponentials, at) * builder.ReadBroadcast(scale, at);
  });
  if (zero_rows != ZeroRows::kAll) return softmax;
  return Map(builder, "defined", softmax,
             [&](const Expr& value) { return Select(Equal(value, value), value, number(0)); });
}

Tensor DefineReduction(ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs) {
  const Tensor input = inputs.front();
  const auto reduce = [&](ExprKind combiner) {
    return ReduceAxes(builder, Name(node.op), combiner, input, node.attributes.axes);
  };
  switch (node.op) {
    case Op::kReduceSum:
      return reduce(ExprKind::kAdd);
    case Op::kReduceProduct:
      return reduce(ExprKind::kMul);
    case Op::kReduceMin:
      return reduce(ExprKind::kMin);
    case Op::kReduceMax:
      return reduce(ExprKind::kMax);
    case Op::kReduceMean:
      return Mean(builder, input, node.attributes.axes);
    case Op::kMaxPool:
      return Pool(builder, node, ExprKind::kMax, input);
    case Op::kSumPool:
      return Pool(builder, node, ExprKind::kAdd, input);
    case Op::kIntoTiles:
      return IntoTiles(builder, node, input, inputs[1]);
    case Op::kFromTiles:
      return FromTiles(builder, node, inputs);
    case Op::kSoftmax:
      return Softmax(builder, input, node.attributes.axis, ZeroRows::kNone);
    case Op::kLayerNorm:
    case Op::kRmsNorm:
      return Norm(builder, node, input);
    default:
      Bug(Name(node.op));
  }
}

}  // namespace granary
