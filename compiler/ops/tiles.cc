// The transforms around a Winograd convolution's products. Each is two matrix products, one for
// each axis of a tile, whose order of axes lets a thread keep the first one in its nearest cache.

#include "compiler/ops/builder.h"

namespace granary {

Tensor IntoTiles(ProgramBuilder& builder, const Node& node, Tensor image, Tensor matrix) {
  const Attributes& slide = node.attributes;
  const Tensor padded = PadSpatialAxes(builder, image, slide, Expr::Number(node.info.dtype, 0));
  const Shape& shape = node.info.shape;
  const Expr& side = shape[0];
  // [batch, row of tiles, column of tiles, x, transformed y, channel]
  const Tensor half = builder.Reduce(
      "half", {shape[2], shape[3], shape[4], side, side, shape[5]}, ExprKind::kAdd, {side},
      [&](const Indices& at, const Indices& y) {
        return builder.Read(matrix, {at[4], y[0]}) *
               builder.Read(padded, InWindow(slide, {at[0], at[1], at[2], at[5]}, {y[0], at[3]}));
      });
  return builder.Reduce("tiles", shape, ExprKind::kAdd, {side},
                        [&](const Indices& at, const Indices& x) {
                          return builder.Read(matrix, {at[1], x[0]}) *
                                 builder.Read(half, {at[2], at[3], at[4], x[0], at[0], at[5]});
                        });
}

Tensor FromTiles(ProgramBuilder& builder, const Node& node, Tensor tiles, Tensor matrix) {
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
  return builder.Reduce(
      "image", shape, ExprKind::kAdd, {side}, [&](const Indices& at, const Indices& x) {
        return builder.Read(matrix, {FloorMod(at[2], step), x[0]}) *
               builder.Read(half, {at[0], at[1], x[0], FloorDiv(at[2], step), at[3]});
      });
}

}  // namespace granary
