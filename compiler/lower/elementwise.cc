// Defines the elementwise primitives.

#include <numbers>
#include <utility>

#include "compiler/lower/program_builder.h"

namespace granary {
namespace {

Expr Call(ExprKind kind, const Expr& x) { return Expr::Make(kind, {x}); }

Expr Sigmoid(const Expr& x) {
  const Expr one = Expr::Number(x.dtype(), 1);
  return Expr::Make(ExprKind::kDiv, {one, one + Call(ExprKind::kExp, Call(ExprKind::kNeg, x))});
}

Expr Element(const Node& node, const std::vector<Expr>& operands) {
  const Expr& x = operands.front();
  const auto number = [&](double value) { return Expr::Number(x.dtype(), value); };
  switch (node.op) {
    case Op::kCopy:
      return x;
    case Op::kCast:
      return Expr::Cast(node.info.dtype, x);
    case Op::kBitCast:
      return Expr::BitCast(node.info.dtype, x);
    case Op::kCenter:
      return Expr::Cast(DType::kI16, x) - Expr::Cast(DType::kI16, operands[1]);
    case Op::kSigmoid:
      return Sigmoid(x);
    case Op::kGelu:
      return x * number(0.5) *
             (number(1) + Call(ExprKind::kErf, x * number(std::numbers::sqrt2 / 2)));
    case Op::kGeluTanh: {
      const Expr cubic = x + number(0.044715) * x * x * x;
      const Expr scale = number(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
      // This equals x (1 + tanh(scale * cubic / 2)) / 2, which would cancel where x is negative.
      return x * Sigmoid(scale * cubic);
    }
    case Op::kIsNan:
      return Call(ExprKind::kNot, Equal(x, x));
    case Op::kMod:
      return Expr::Make(ExprKind::kFloorMod, operands);
    default: {
      // Every other primitive has an ExprKind of the same name.
      const std::optional<ExprKind> kind = ExprKindNamed(Name(node.op));
      if (!kind) Bug(Name(node.op));
      return Expr::Make(*kind, operands);
    }
  }
}

}  // namespace

Tensor DefineElementwise(ProgramBuilder& builder, const Node& node,
                         std::span<const Tensor> inputs) {
  return builder.Compute(Name(node.op), node.info.shape, [&](const Indices& at) {
    std::vector<Expr> operands;
    for (const Tensor input : inputs) operands.push_back(builder.ReadBroadcast(input, at));
    return Element(node, operands);
  });
}

}  // namespace granary
