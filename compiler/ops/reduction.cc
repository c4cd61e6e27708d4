#include <algorithm>
#include <numeric>

#include "compiler/ops/builder.h"

namespace granary {
namespace {

using Axes = std::vector<int64_t>;

Expr Divide(const Expr& a, const Expr& b) { return Expr::Make(ExprKind::kDiv, {a, b}); }

// Combines `element` over some axes of `shape`, which stay with extent 1.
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
  const Attributes& slide = pool.attributes;
  const Tensor padded = PadSpatialAxes(builder, input, slide, Identity(combiner, pool.info.dtype));
  return builder.Reduce(Name(pool.op), pool.info.shape, combiner, ToShape(slide.window),
                        [&](const Indices& at, const Indices& offsets) {
                          return builder.Read(padded, InWindow(slide, at, offsets));
                        });
}

// The variance is taken about the mean, in a second pass: one pass would cancel catastrophically.
Tensor LayerNorm(ProgramBuilder& builder, Tensor input, int64_t first_axis, double epsilon) {
  const Shape shape = builder.ShapeOf(input);
  const DType dtype = builder.TypeOf(input);
  Axes axes(shape.size() - first_axis);
  std::ranges::iota(axes, first_axis);
  const Expr count = Expr::Cast(dtype, ElementCount(std::span(shape).subspan(first_axis)));

  const Tensor sum = ReduceAxes(builder, "sum", ExprKind::kAdd, input, axes);
  const Tensor mean =
      Map(builder, "mean", sum, [&](const Expr& total) { return Divide(total, count); });
  const auto centered = [&](const Indices& at) {
    return builder.Read(input, at) - builder.ReadBroadcast(mean, at);
  };
  const Tensor squares = ReduceAxes(builder, "squares", ExprKind::kAdd, shape, axes,
                                    [&](const Indices& at) { return centered(at) * centered(at); });
  const Tensor scale = Map(builder, "scale", squares, [&](const Expr& total) {
    const Expr variance = Divide(total, count) + Expr::Number(dtype, epsilon);
    return Divide(Expr::Number(dtype, 1), Expr::Make(ExprKind::kSqrt, {variance}));
  });
  return builder.Compute("layer_norm", shape, [&](const Indices& at) {
    return centered(at) * builder.ReadBroadcast(scale, at);
  });
}

}  // namespace

Tensor Softmax(ProgramBuilder& builder, Tensor input, int64_t axis) {
  const Shape shape = builder.ShapeOf(input);
  const Tensor largest = ReduceAxes(builder, "largest", ExprKind::kMax, input, {axis});
  const Tensor powers = builder.Compute("powers", shape, [&](const Indices& at) {
    return Expr::Make(ExprKind::kExp,
                      {builder.Read(input, at) - builder.ReadBroadcast(largest, at)});
  });
  const Tensor sum = ReduceAxes(builder, "sum", ExprKind::kAdd, powers, {axis});
  const Tensor scale = Map(builder, "scale", sum, [](const Expr& total) {
    return Divide(Expr::Number(total.dtype(), 1), total);
  });
  return builder.Compute("softmax", shape, [&](const Indices& at) {
    return builder.Read(powers, at) * builder.ReadBroadcast(scale, at);
  });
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
    case Op::kMaxPool:
      return Pool(builder, node, ExprKind::kMax, input);
    case Op::kSumPool:
      return Pool(builder, node, ExprKind::kAdd, input);
    case Op::kIntoTiles:
      return IntoTiles(builder, node, input, inputs[1]);
    case Op::kFromTiles:
      return FromTiles(builder, node, input, inputs[1]);
    case Op::kSoftmax:
      return Softmax(builder, input, node.attributes.axis);
    case Op::kLayerNorm:
      return LayerNorm(builder, input, node.attributes.axis, node.attributes.epsilon);
    default:
      Bug(Name(node.op));
  }
}

}  // namespace granary
