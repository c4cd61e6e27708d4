#include "compiler/frontend/facts.h"

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "compiler/frontend/symbolic.h"
#include "ir/expr/simplify.h"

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

}  // namespace

void Facts::Assume(const Expr& condition) {
  checked_.insert(condition);
  if (const auto broadcast = AsBroadcast(condition)) {
    broadcasts_.emplace(Representative(broadcast->first), broadcast->second);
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
  const Expr expanded = Restate(condition, true);
  return expanded != restated && SizeOf(expanded) <= kMaxExprSize && CanProve(expanded);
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

}  // namespace granary::frontend
