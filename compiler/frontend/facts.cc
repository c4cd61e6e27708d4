#include "compiler/frontend/facts.h"

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "compiler/frontend/symbolic.h"
#include "ir/expr/simplify.h"
#include "ir/expr/text.h"

namespace granary::frontend {
namespace {

using enum ExprKind;

// Returns `from` and `into` if `condition` is `from == into || from == 1`, in that order.
std::optional<std::pair<Expr, Expr>> AsBroadcast(const Expr& condition) {
  if (condition.kind() != kOr || condition.operand(0).kind() != kEqual) return std::nullopt;
  const Expr& from = condition.operand(0).operand(0);
  if (condition.operand(1) != Equal(from, 1)) return std::nullopt;
  return std::pair(from, condition.operand(0).operand(1));
}

// Returns `atom` and `bound` if `condition` says that `atom >= bound`.
std::optional<std::pair<Expr, int64_t>> AsLowerBound(const Expr& condition) {
  if (condition.kind() != kLess && condition.kind() != kLessEqual) return std::nullopt;
  // The simplifier puts the constant term last.
  Expr atom =
      Simplify(condition.operand(1) - condition.operand(0) - (condition.kind() == kLess ? 1 : 0));
  int64_t bound = 0;
  if (atom.kind() == kSub && atom.operand(1).AsInteger()) {
    bound = *atom.operand(1).AsInteger();
    atom = Expr(atom.operand(0));
  }
  const bool is_atom = atom.kind() == kVariable || atom.kind() == kFloorDiv;
  return is_atom && bound > 0 ? std::optional(std::pair(atom, bound)) : std::nullopt;
}

}  // namespace

void Facts::Assume(const Expr& condition) {
  checked_.insert(condition);
  if (const auto broadcast = AsBroadcast(condition)) {
    broadcasts_.emplace(Representative(broadcast->first), broadcast->second);
  }
  if (const auto lower = AsLowerBound(condition)) {
    int64_t& bound = lower_bounds_[lower->first];
    bound = std::max(bound, lower->second);
  }
  if (condition.kind() != kEqual) return;
  Expr child = Representative(condition.operand(0));
  Expr parent = Representative(condition.operand(1));
  if (child == parent || (child.AsInteger() && parent.AsInteger())) return;
  if (child.AsInteger()) std::swap(child, parent);
  // The parent inherits what the child broadcasts to.
  for (const Facts* facts = this; facts != nullptr; facts = facts->outer) {
    const auto [begin, end] = facts->broadcasts_.equal_range(child);
    for (const Expr& into :
         std::vector(std::from_range, std::ranges::subrange(begin, end) | std::views::values)) {
      broadcasts_.emplace(parent, into);
    }
  }
  parents_.emplace(std::move(child), std::move(parent));
}

void Facts::Define(const Expr& variable, const Expr& formula) {
  aliases_.emplace(formula, variable);
  formulas_.emplace(variable, formula);
}

void Facts::Absorb(const Facts& inner) {
  for (const Expr& condition : inner.checked_) Assume(condition);
  for (const auto& [variable, formula] : inner.formulas_) Define(variable, formula);
}

bool Facts::Imply(const Expr& condition) const {
  for (const Facts* facts = this; facts != nullptr; facts = facts->outer) {
    if (facts->checked_.contains(condition)) return true;
  }
  if (const auto broadcast = AsBroadcast(condition);
      broadcast && Broadcasts(broadcast->first, broadcast->second)) {
    return true;
  }
  if (condition.kind() == kEqual &&
      Representative(condition.operand(0)) == Representative(condition.operand(1))) {
    return true;
  }
  if (CanProve(condition)) return true;
  const Expr restated = Restate(condition, false);
  if (restated != condition && CanProve(restated)) return true;
  const Expr bounded = AboveBounds(condition);
  if (bounded != condition && CanProve(bounded)) return true;
  const Expr expanded = Restate(condition, true);
  return expanded != restated && SizeOf(expanded) <= kMaxExprSize && CanProve(expanded);
}

Expr Facts::Reduce(const Expr& expr) const {
  return Simplify(Rewrite(expr, [&](const Expr& part) {
    if (part.kind() != kMin && part.kind() != kMax) return part;
    for (const size_t low : {0, 1}) {
      if (Imply(Simplify(LessEqual(part.operand(low), part.operand(1 - low)))))
        return part.operand(part.kind() == kMin ? low : 1 - low);
    }
    return part;
  }));
}

bool Facts::Broadcasts(const Expr& from, const Expr& into) const {
  const Expr goal = Representative(into);
  std::set<Expr> seen;
  std::vector<Expr> pending = {from};
  while (!pending.empty()) {
    const Expr extent = Representative(pending.back());
    pending.pop_back();
    if (extent == goal || extent == 1) return true;
    if (!seen.insert(extent).second) continue;
    for (const Facts* facts = this; facts != nullptr; facts = facts->outer) {
      const auto [begin, end] = facts->broadcasts_.equal_range(extent);
      pending.append_range(std::ranges::subrange(begin, end) | std::views::values);
    }
  }
  return false;
}

Expr Facts::Representative(Expr extent) const {
  if (outer != nullptr) extent = outer->Representative(extent);
  while (parents_.contains(extent)) extent = parents_.at(extent);
  return extent;
}

std::optional<Expr> Facts::AliasOf(const Expr& formula) const {
  if (const auto found = aliases_.find(formula); found != aliases_.end()) return found->second;
  return outer != nullptr ? outer->AliasOf(formula) : std::nullopt;
}

Expr Facts::Restate(const Expr& expr, bool expands) const {
  return Rewrite(expr, [&](const Expr& part) {
    if (part.kind() != kVariable) return part;
    for (const Facts* facts = this; expands && facts != nullptr; facts = facts->outer) {
      const auto formula = facts->formulas_.find(part);
      if (formula != facts->formulas_.end()) return Restate(formula->second, false);
    }
    return Representative(part);
  });
}

Expr Facts::AboveBounds(const Expr& expr) const {
  for (const Facts* facts = this; facts != nullptr; facts = facts->outer) {
    const auto bound = facts->lower_bounds_.find(expr);
    if (bound != facts->lower_bounds_.end())
      return Expr::Variable("above " + Print(expr)) + bound->second;
  }
  std::vector<Expr> operands;
  for (const Expr& operand : expr.operands()) operands.push_back(AboveBounds(operand));
  return expr.WithOperands(std::move(operands));
}

}  // namespace granary::frontend
