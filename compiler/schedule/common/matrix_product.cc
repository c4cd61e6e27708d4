#include "compiler/schedule/common/matrix_product.h"

#include <algorithm>

#include "compiler/schedule/common/stages.h"

namespace granary {

std::optional<MatrixProduct> AsMatrixProduct(const Operation& operation) {
  if (!operation.reduction || operation.reduction->axes.empty() || !operation.body ||
      operation.axes.empty() || operation.reduction->combiner != ExprKind::kAdd ||
      operation.IsSoftmaxSum() || operation.body->kind() != ExprKind::kMul) {
    return std::nullopt;
  }
  const Axis& columns = operation.axes.back();
  const Expr column = Expr::Variable(columns.name);
  const auto factor = [&](size_t side) {
    const Expr& value = operation.body->operand(side);
    return value.kind() == ExprKind::kCast ? value.operand(0) : value;
  };
  const Expr left = factor(0);
  const Expr right = factor(1);
  if (left.kind() != ExprKind::kLoad || right.kind() != ExprKind::kLoad ||
      right.operands().empty() || right.operands().back() != column) {
    return std::nullopt;
  }

  int64_t group_width = Volume({columns});
  const Expr apart_from_group = Rewrite(left, [&](const Expr& part) -> Expr {
    if (part.kind() != ExprKind::kFloorDiv || part.operand(0) != column) return part;
    group_width = std::max<int64_t>(part.operand(1).AsInteger().value_or(1), 1);
    return 0;
  });
  if (Mentions(apart_from_group, columns.name)) return std::nullopt;
  return MatrixProduct{left, right, group_width};
}

}  // namespace granary
