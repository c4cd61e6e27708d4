#include "compiler/schedule/common/inlined_value.h"

#include <algorithm>
#include <utility>

#include "compiler/schedule/common/inliner.h"
#include "ir/expr/simplify.h"

namespace granary {

InlinedValue InlinedValue::Rewritten(const std::function<Expr(const Expr&)>& rewrite) const {
  InlinedValue rewritten{lets, rewrite(value)};
  for (Statement& statement : rewritten.lets) {
    Let& let = std::get<Let>(statement);
    let.value = rewrite(let.value);
  }
  return rewritten;
}

std::vector<Expr> InlinedValue::Expressions() const {
  std::vector<Expr> expressions;
  for (const Statement& let : lets) expressions.push_back(std::get<Let>(let).value);
  expressions.push_back(value);
  return expressions;
}

std::vector<Expr> InlinedValue::Loads() const {
  std::vector<Expr> loads;
  for (const Expr& expression : Expressions()) loads.append_range(LoadsIn(expression));
  return loads;
}

Block InlinedValue::StoredAs(const Expr& place, const Expr& stored) && {
  lets.emplace_back(StoreInto(place, stored));
  return std::move(lets);
}

InlinedValue WithAccumulator(const Inliner& inliner, const Expr& value, const Expr& sum) {
  // Two reads of the same sum may simplify to different indices, and so be two accumulators.
  const auto replace = [&](const Expr& part) {
    const bool is_sum =
        part.kind() == ExprKind::kLoad &&
        std::ranges::contains(inliner.accumulators, part.name(), &Inliner::Accumulator::buffer);
    return is_sum ? sum : part;
  };
  return InlinedValue{inliner.lets, value}.Rewritten(
      [&](const Expr& expr) { return Rewrite(expr, replace); });
}

InlinedValue InlineEpilogue(const Stages& stages, size_t stage, const std::vector<Expr>& at,
                            const Expr& sum, const Ranges& ranges) {
  Inliner inliner(stages, ranges);
  const Expr value = inliner.Element(stage, at);
  return WithAccumulator(inliner, value, sum);
}

Expr PlaceOf(const Stages& stages, size_t stage, const std::vector<Expr>& at,
             const Ranges& ranges) {
  return Expr::Load(stages[stage].name, stages[stage].dtype,
                    {Simplify(stages.Position(stage, at), ranges)});
}

}  // namespace granary
