// Defines the input and output transforms of a Winograd convolution. Each is two small matrix
// products, one for each axis of a tile. The first product's axes are ordered so that a thread can
// keep its part of it in L1.

#include <limits>

#include "compiler/lower/program_builder.h"

namespace granary {
namespace {

// The fallback for outputs that the transform computes too inaccurately. The filter's output
// channel is its first axis, so that one output element reads it contiguously.
Tensor DirectConvolution(ProgramBuilder& builder, const Node& node, Tensor image, Tensor filter) {
  const Attributes& sliding = node.attributes;
  const Tensor padded = PadSpatialAxes(builder, image, sliding, Expr::Number(node.info.dtype, 0));
  const Shape taps = builder.ShapeOf(filter);
  return builder.Reduce("direct", node.info.shape, ExprKind::kAdd, {taps[1], taps[2], taps[3]},
                        [&](const Indices& at, const Indices& over) {
                          const Indices in_window = {at[0], at[1], at[2], over[2]};
                          return builder.Read(padded, InWindow(sliding, in_window, over)) *
                                 builder.Read(filter, {at[3], over[0], over[1], over[2]});
                        });
}

}  // namespace

Tensor IntoTiles(ProgramBuilder& builder, const Node& node, Tensor image, Tensor matrix) {
  const Attributes& sliding = node.attributes;
  const Tensor padded = PadSpatialAxes(builder, image, sliding, Expr::Number(node.info.dtype, 0));
  const Shape& shape = node.info.shape;
  const Expr& side = shape[0];
  // [batch, row of tiles, column of tiles, x, transformed y, channel]
  const Tensor half = builder.Reduce(
      "half", {shape[2], shape[3], shape[4], side, side, shape[5]}, ExprKind::kAdd, {side},
      [&](const Indices& at, const Indices& y) {
        return builder.Read(matrix, {at[4], y[0]}) *
               builder.Read(padded, InWindow(sliding, {at[0], at[1], at[2], at[5]}, {y[0], at[3]}));
      });
  return builder.Reduce("tiles", shape, ExprKind::kAdd, {side},
                        [&](const Indices& at, const Indices& x) {
                          return builder.Read(matrix, {at[1], x[0]}) *
                                 builder.Read(half, {at[2], at[3], at[4], x[0], at[0], at[5]});
                        });
}

Tensor FromTiles(ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs) {
  const Tensor tiles = inputs[0];
  const Tensor matrix = inputs[1];
  const Tensor noise = inputs[2];
  const Shape& shape = node.info.shape;
  const Expr step = builder.ShapeOf(matrix)[0];
  const Expr side = builder.ShapeOf(matrix)[1];
  // [batch, y, transformed x, column of tiles, channel]
  const Tensor half = builder.Reduce(
      "half", {shape[0], shape[1], side, builder.ShapeOf(tiles)[4], shape[3]}, ExprKind::kAdd,
      {side}, [&](const Indices& at, const Indices& y) {
        return builder.Read(matrix, {FloorMod(at[1], step), y[0]}) *
               builder.Read(tiles, {y[0], at[2], at[0], FloorDiv(at[1], step), at[3], at[4]});
      });
  const Tensor image = builder.Reduce(
      "image", shape, ExprKind::kAdd, {side}, [&](const Indices& at, const Indices& x) {
        return builder.Read(matrix, {FloorMod(at[2], step), x[0]}) *
               builder.Read(half, {at[0], at[1], x[0], FloorDiv(at[2], step), at[3]});
      });
  const Tensor direct = DirectConvolution(builder, node, inputs[3], inputs[4]);
  return builder.Compute("checked", shape, [&](const Indices& at) {
    const Expr fast = builder.Read(image, at);
    const Expr least = builder.ReadBroadcast(noise, at);
    const auto number = [&](double value) { return Expr::Number(fast.dtype(), value); };
    const Expr is_known = Less(least, number(0));
    const Expr known = Select(Equal(least, number(-std::numeric_limits<double>::infinity())),
                              number(std::numeric_limits<double>::quiet_NaN()), number(0));
    const Expr is_enough = Or(is_known, LessEqual(least, Expr::Make(ExprKind::kAbs, {fast})));
    return Select(is_known, known,
                  Expr::Make(ExprKind::kBranch, {is_enough, fast, builder.Read(direct, at)}));
  });
}

}  // namespace granary
