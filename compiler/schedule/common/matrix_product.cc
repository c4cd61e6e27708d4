#include "compiler/schedule/common/matrix_product.h"

#include <algorithm>
#include <set>

namespace granary {
namespace {

MatrixProduct FactorsOf(const Expr& term) {
  if (const std::optional<Expr> dot = DotIn(term))
    return {dot->operand(1), LoadsIn(dot->operand(2)).back(), 0, std::ssize(dot->operands()) / 2};
  const auto factor = [&](size_t side) {
    const Expr& value = term.operand(side);
    return value.kind() == ExprKind::kCast ? value.operand(0) : value;
  };
  return MatrixProduct{factor(0), factor(1), 0};
}

// Adds the parameters behind a stage to `found`. Returns false unless every step is a cheap one
// that converts its elements.
bool CollectDecoded(const Stages& stages, size_t stage, std::set<size_t>& found) {
  const Operation& operation = stages[stage];
  if (operation.IsPlaceholder()) found.insert(stage);
  if (!operation.body) return operation.IsPlaceholder();
  const std::vector<Expr> loads = LoadsIn(*operation.body);
  bool is_cheap =
      !operation.reduction && (loads.empty() || Contains(*operation.body, ExprKind::kCast));
  Visit(*operation.body, [&](const Expr& part) {
    is_cheap &=
        part.kind() != ExprKind::kBranch && ClassOf(part.kind()) != ExprClass::kMathFunction;
  });
  return is_cheap && std::ranges::all_of(loads, [&](const Expr& load) {
           return CollectDecoded(stages, stages.Source(load), found);
         });
}

void CollectColumnParameters(const Stages& stages, size_t reader, const std::vector<Expr>& loads,
                             std::vector<size_t>& found) {
  const Expr column = Expr::Variable(stages[reader].axes.back().name);
  for (const Expr& load : loads) {
    if (load.operands().empty() || load.operands().back() != column) continue;
    const size_t source = stages.Source(load);
    if (stages[source].IsPlaceholder()) {
      if (!std::ranges::contains(found, source)) found.push_back(source);
    } else if (stages.schedule.stages[source].placement == Placement::kInline) {
      CollectColumnParameters(stages, source, LoadsIn(stages[source]), found);
    }
  }
}

}  // namespace

std::optional<Expr> DotIn(const Expr& term) {
  std::optional<Expr> dot;
  Visit(term, [&](const Expr& part) {
    if (part.kind() == ExprKind::kDot && !LoadsIn(part.operand(2)).empty()) dot = part;
  });
  return dot;
}

std::optional<MatrixProduct> AsMatrixProduct(const Operation& operation) {
  if (!operation.reduction || operation.reduction->axes.empty() || !operation.body ||
      operation.axes.empty() || operation.reduction->combiner != ExprKind::kAdd ||
      operation.IsSoftmaxSum() || operation.body->kind() != ExprKind::kMul) {
    return std::nullopt;
  }
  const Axis& columns = operation.axes.back();
  const Expr column = Expr::Variable(columns.name);
  MatrixProduct product = FactorsOf(*operation.body);
  const auto& [left, right, group_width, products_per_term] = product;
  if (left.kind() != ExprKind::kLoad || right.kind() != ExprKind::kLoad ||
      right.operands().empty() || right.operands().back() != column) {
    return std::nullopt;
  }

  product.group_width = Volume({columns});
  const Expr apart_from_group = Rewrite(left, [&](const Expr& part) -> Expr {
    if (part.kind() != ExprKind::kFloorDiv || part.operand(0) != column) return part;
    product.group_width = std::max<int64_t>(part.operand(1).AsInteger().value_or(1), 1);
    return 0;
  });
  if (Mentions(apart_from_group, columns.name)) return std::nullopt;
  return product;
}

std::vector<Expr> ConsecutiveTerms(const Operation& product, const Expr& factor, int64_t count) {
  const std::string& depth = product.reduction->axes.back().name;
  std::vector<Expr> terms;
  terms.reserve(count);
  for (int64_t term = 0; term < count; ++term)
    terms.push_back(Substitute(factor, {{depth, Expr::Variable(depth) + term}}));
  return terms;
}

bool DecodesParameters(const Stages& stages, size_t stage) {
  const auto bytes_of = [&](size_t each) {
    return static_cast<double>(Volume(stages[each].axes)) *
           static_cast<double>(ByteSize(stages[each].dtype));
  };
  std::set<size_t> parameters;
  if (!StaticExtents(Extents(stages[stage].axes)) || !CollectDecoded(stages, stage, parameters))
    return false;
  return !parameters.empty() && std::ranges::all_of(parameters, [&](size_t parameter) {
    return bytes_of(parameter) < bytes_of(stage);
  });
}

std::vector<size_t> ColumnParameters(const Stages& stages, size_t stage) {
  std::vector<Expr> loads{AsMatrixProduct(stages[stage]).value().right};
  loads.append_range(LoadsIn(stages[stage]));
  std::vector<size_t> found;
  CollectColumnParameters(stages, stage, loads, found);
  return found;
}

}  // namespace granary
