#include "compiler/frontend/symbolic.h"

#include <optional>
#include <vector>

#include "ir/expr/simplify.h"

namespace granary::frontend {
namespace {

using enum ExprKind;

// Each step may split the proof in two.
constexpr int kMaxProofSteps = 4;
// Keeps a sum from overflowing when it is multiplied through by divisors.
constexpr int64_t kMaxClearedDivisor = 1 << 10;

// Collects the minima, maxima and quotients by small constants that occur linearly in `sum`.
void FindBoundedAtoms(const Expr& sum, std::vector<Expr>& atoms) {
  const ExprKind kind = sum.kind();
  if (kind == kAdd || kind == kSub || kind == kMul) {
    if (kind == kMul && !sum.operand(1).AsInteger()) return;
    for (const Expr& operand : sum.operands()) FindBoundedAtoms(operand, atoms);
    return;
  }
  const int64_t divisor = kind == kFloorDiv ? sum.operand(1).AsInteger().value_or(0) : 0;
  if (kind == kMin || kind == kMax || (divisor > 0 && divisor <= kMaxClearedDivisor)) {
    atoms.push_back(sum);
  }
}

struct Term {
  Expr atom;
  int64_t weight;

  // Returns whether the sum is non-negative only if it is so with each of the atom's operands in
  // the atom's place. Otherwise one operand is enough.
  bool NeedsBothSides() const { return atom.kind() == (weight > 0 ? kMin : kMax); }
};

// Prefers a term that needs both sides, because that case split loses no information.
std::optional<Term> TermToSplit(const Expr& sum) {
  std::vector<Expr> atoms;
  FindBoundedAtoms(sum, atoms);
  const Expr hole = Expr::Variable("%");
  std::optional<Term> chosen;
  for (const Expr& atom : atoms) {
    const std::optional<int64_t> weight = Stride(Replace(sum, atom, hole), hole.name());
    if (weight && (!chosen || Term{atom, *weight}.NeedsBothSides())) chosen = Term{atom, *weight};
  }
  return chosen;
}

// The simplifier knows only an interval for each atom. This substitutes an atom's symbolic bounds
// for it, and recurses.
bool IsNeverNegative(const Expr& expr, int steps = kMaxProofSteps) {
  const Expr sum = Simplify(expr);
  if (const auto decided = Simplify(LessEqual(0, sum)).AsInteger()) return *decided == 1;
  const std::optional<Term> term = steps > 0 ? TermToSplit(sum) : std::nullopt;
  if (!term) return false;
  const Expr rest = sum - term->atom * term->weight;
  const Expr& first = term->atom.operand(0);
  const Expr& second = term->atom.operand(1);
  if (term->atom.kind() == kFloorDiv) {
    const Expr worst = term->weight > 0 ? first - second + 1 : first;
    // An integer that is above -1 is not negative.
    return IsNeverNegative((rest + 1) * second + worst * term->weight - 1, steps - 1);
  }
  const auto holds_for = [&](const Expr& side) {
    return IsNeverNegative(rest + side * term->weight, steps - 1);
  };
  return term->NeedsBothSides() ? holds_for(first) && holds_for(second)
                                : holds_for(first) || holds_for(second);
}

}  // namespace

bool CanProve(const Expr& condition) {
  const Expr open = Simplify(condition);
  if (const std::optional<int64_t> decided = open.AsInteger()) return *decided == 1;
  switch (open.kind()) {
    case kAnd:
      return CanProve(open.operand(0)) && CanProve(open.operand(1));
    case kOr:
      return CanProve(open.operand(0)) || CanProve(open.operand(1));
    case kEqual:
      return IsNeverNegative(open.operand(0) - open.operand(1)) &&
             IsNeverNegative(open.operand(1) - open.operand(0));
    case kLess:
      return IsNeverNegative(open.operand(1) - open.operand(0) - 1);
    case kLessEqual:
      return IsNeverNegative(open.operand(1) - open.operand(0));
    default:
      return false;
  }
}

Expr Least(const Expr& a, const Expr& b) {
  Expr least = Simplify(Min(a, b));
  if (least.kind() != kMin) return least;
  return CanProve(LessEqual(a, b)) ? Simplify(a) : CanProve(LessEqual(b, a)) ? Simplify(b) : least;
}

Expr Greatest(const Expr& a, const Expr& b) {
  Expr greatest = Simplify(Max(a, b));
  if (greatest.kind() != kMax) return greatest;
  return CanProve(LessEqual(b, a))   ? Simplify(a)
         : CanProve(LessEqual(a, b)) ? Simplify(b)
                                     : greatest;
}

Expr OneIfLess(const Expr& a, const Expr& b) { return Least(Greatest(b - a, 0), 1); }

Expr OneIfEqual(const Expr& a, const Expr& b) {
  return Simplify(1 - OneIfLess(a, b) - OneIfLess(b, a));
}

Expr Choose(const Expr& one_or_zero, const Expr& if_one, const Expr& if_zero) {
  if (const auto chosen = one_or_zero.AsInteger()) return Simplify(*chosen != 0 ? if_one : if_zero);
  return Simplify(if_zero + one_or_zero * (if_one - if_zero));
}

Expr Quotient(const Expr& dividend, const Expr& divisor) {
  if (std::optional<Expr> exact = ExactQuotient(dividend, divisor)) return *std::move(exact);
  return Simplify(FloorDiv(dividend, Greatest(divisor, 1)));
}

std::optional<Expr> ExactQuotient(const Expr& dividend, const Expr& divisor) {
  if (Simplify(divisor) == 0 || Simplify(FloorMod(dividend, divisor)) != 0) return std::nullopt;
  return Simplify(FloorDiv(dividend, divisor));
}

Expr Replace(const Expr& expr, const Expr& from, const Expr& into) {
  return Rewrite(expr, [&](const Expr& part) { return part == from ? into : part; });
}

int64_t SizeOf(const Expr& expr) {
  int64_t size = 0;
  Visit(expr, [&](const Expr&) { ++size; });
  return size;
}

}  // namespace granary::frontend
