// Defines matrix products and convolutions. Factors that are 16-bit floats are widened to f32
// first.

#include <utility>

#include "compiler/lower/program_builder.h"
#include "ir/graph/infer.h"

namespace granary {
namespace {

Tensor Widen(ProgramBuilder& builder, Tensor factor) {
  if (!IsShortFloat(builder.TypeOf(factor))) return factor;
  return builder.Compute("widen", builder.ShapeOf(factor), [&](const Indices& at) {
    return Expr::Cast(DType::kF32, builder.Read(factor, at));
  });
}

Expr Product(const Expr& left, const Expr& right) {
  if (!AreDotFactors(left.dtype(), right.dtype())) return left * right;
  return Expr::Cast(DType::kI32, left) * Expr::Cast(DType::kI32, right);
}

Tensor Conv(ProgramBuilder& builder, const Node& conv, Tensor input, Tensor filter) {
  const Attributes& sliding = conv.attributes;
  const Tensor padded =
      PadSpatialAxes(builder, input, sliding, Expr::Number(builder.TypeOf(input), 0));
  Shape domain = builder.ShapeOf(filter);
  const Expr outputs_per_group = FloorDiv(domain.back(), sliding.groups);
  domain.pop_back();
  return builder.Reduce(
      "conv", conv.info.shape, ExprKind::kAdd, domain, [&](const Indices& at, const Indices& over) {
        Indices in_input = InWindow(sliding, at, over);
        const Expr group = FloorDiv(at.back(), outputs_per_group);
        in_input.back() = group * domain.back() + over.back();
        Indices in_filter = over;
        in_filter.push_back(at.back());
        return Product(builder.Read(padded, in_input), builder.Read(filter, in_filter));
      });
}

}  // namespace

Tensor MatMul(ProgramBuilder& builder, Tensor left, Tensor right, int64_t groups) {
  Shape rows = builder.ShapeOf(left);
  Shape columns = builder.ShapeOf(right);
  const Expr depth = std::exchange(rows.back(), 1);
  columns.end()[-2] = 1;
  if (groups > 1) columns.end()[-3] = 1;
  return builder.Reduce("matmul", Must(BroadcastShapes(rows, columns)), ExprKind::kAdd, {depth},
                        [&](const Indices& at, const Indices& over) {
                          Indices in_left = at;
                          Indices in_right = at;
                          in_left.back() = in_right.end()[-2] = over[0];
                          if (groups > 1) in_right.end()[-3] = FloorDiv(at.end()[-3], groups);
                          return Product(builder.ReadBroadcast(left, in_left),
                                         builder.ReadBroadcast(right, in_right));
                        });
}

Tensor DefineContraction(ProgramBuilder& builder, const Node& node,
                         std::span<const Tensor> factors) {
  if (node.op == Op::kQuantizedMatMul) return QuantizedMatMul(builder, node, factors);
  std::vector<Tensor> inputs;
  for (const Tensor factor : factors) inputs.push_back(Widen(builder, factor));
  switch (node.op) {
    case Op::kMatMul:
      return MatMul(builder, inputs[0], inputs[1]);
    case Op::kConv:
      return Conv(builder, node, inputs[0], inputs[1]);
    case Op::kAttention:
      return Attention(builder, node.attributes, inputs);
    default:
      Bug(Name(node.op));
  }
}

}  // namespace granary
