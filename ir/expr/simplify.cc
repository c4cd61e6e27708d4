#include "ir/expr/simplify.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "ir/expr/arithmetic.h"
#include "ir/expr/polynomial.h"

namespace granary {
namespace {

using enum ExprKind;

// A product of sums has exponentially many terms, so past this many it is not multiplied out.
constexpr size_t kMaxTerms = 64;

std::optional<Polynomial> Multiply(const Polynomial& a, const Polynomial& b) {
  const auto [fewer, more] = std::minmax({a.terms.size(), b.terms.size()});
  if (fewer > 1 && fewer * more > kMaxTerms) return std::nullopt;
  return a * b;
}

// dividend = quotient * divisor + remainder
struct Division {
  Polynomial quotient;
  Polynomial remainder;
};

// Moves into the quotient each term whose coefficient is a multiple of the divisor, and as much of
// the constant term as is.
Division TakeMultiples(const Polynomial& dividend, int64_t divisor) {
  Division parts;
  for (const auto& [product, coefficient] : dividend.terms) {
    const bool splits = product.empty() || coefficient % divisor == 0;
    if (splits) {
      const int64_t rest = coefficient % divisor;
      parts.quotient.Add(product, FloorQuotient(coefficient, divisor));
      parts.remainder.Add(product, rest < 0 ? rest + divisor : rest);
    } else {
      parts.remainder.Add(product, coefficient);
    }
  }
  return parts;
}

// Polynomial long division, which gives up after a few steps.
std::optional<Division> LongDivision(Polynomial dividend, const Polynomial& divisor) {
  const auto leading = [](const Polynomial& polynomial) {
    return *std::ranges::max_element(polynomial.terms, {}, [](const auto& term) {
      return std::pair(term.first.size(), term.first);
    });
  };
  if (divisor.terms.empty()) return std::nullopt;
  const auto [factors, scale] = leading(divisor);
  Division parts;
  while (!dividend.terms.empty()) {
    if (scale <= 0 || parts.quotient.terms.size() + parts.remainder.terms.size() == kMaxTerms)
      return std::nullopt;
    const auto [product, coefficient] = leading(dividend);
    if (coefficient % scale != 0 || !std::ranges::includes(product, factors)) {
      parts.remainder.Add(product, coefficient);
      dividend.terms.erase(product);
      continue;
    }
    Polynomial::Product rest;
    std::ranges::set_difference(product, factors, std::back_inserter(rest));
    parts.quotient.Add(rest, coefficient / scale);
    dividend = dividend - Polynomial{{{rest, coefficient / scale}}} * divisor;
  }
  return parts;
}

// Leaves the division unsimplified, as a pair of atoms.
Division Opaque(const Expr& dividend, const Expr& divisor) {
  return {Polynomial::Atom(Expr::Make(kFloorDiv, {dividend, divisor})),
          Polynomial::Atom(Expr::Make(kFloorMod, {dividend, divisor}))};
}

int CountDivisions(const Polynomial& polynomial) {
  int count = 0;
  for (const auto& [product, coefficient] : polynomial.terms) {
    for (const Expr& atom : product) {
      Visit(atom, [&](const Expr& part) { count += IsDivision(part.kind()) ? 1 : 0; });
    }
  }
  return count;
}

// Returns c if `atom` is `kind`(x, c) for a positive constant c, and otherwise 0.
int64_t ConstantDivisor(const Expr& atom, ExprKind kind) {
  return atom.kind() == kind ? std::max<int64_t>(atom.operand(1).AsInteger().value_or(0), 0) : 0;
}

class Simplifier {
 public:
  explicit Simplifier(const Ranges& ranges) : ranges_(ranges) {}

  Expr Run(const Expr& expr) {
    if (expr.kind() == kConstant) return expr;
    if (expr.kind() == kVariable) {  // Most extents are one, and need no polynomial.
      const Interval range = ranges_.Of(expr).value_or(Interval{});
      return range.min == range.max ? Expr(range.min) : expr;
    }
    if (ranges_.Of(expr)) return Normalize(expr).ToExpr();
    // Folding a select in an operand may turn the whole expression into an index.
    const Expr rebuilt = RunOnOperands(expr);
    return ranges_.Of(rebuilt) ? Normalize(rebuilt).ToExpr() : Decide(rebuilt);
  }

 private:
  Expr RunOnOperands(const Expr& expr) {
    std::vector<Expr> operands;
    for (const Expr& operand : expr.operands()) operands.push_back(Run(operand));
    return expr.WithOperands(std::move(operands));
  }

  // Folds a select, a comparison or a logical operation whose outcome is known.
  Expr Decide(const Expr& expr) {
    const auto truth = [](bool value) { return Expr::Constant(DType::kBool, {value}); };
    switch (expr.kind()) {
      case kSelect:
      case kBranch: {
        const std::optional<int64_t> condition = expr.operand(0).AsInteger();
        return condition ? expr.operand(*condition != 0 ? 1 : 2) : expr;
      }
      case kAnd:
      case kOr: {
        const Expr neutral = truth(expr.kind() == kAnd);
        const Expr deciding = truth(expr.kind() == kOr);
        if (expr.operand(0) == neutral) return expr.operand(1);
        if (expr.operand(1) == neutral) return expr.operand(0);
        // `true or x` folds only if x reads no data, because that could drop a fault.
        return std::ranges::contains(expr.operands(), deciding) && ComparesIndices(expr) ? deciding
                                                                                         : expr;
      }
      case kEqual:
      case kLess:
      case kLessEqual: {
        if (expr.operand(0).dtype() != DType::kI64) return expr;
        const Expr difference = Expr::Make(kSub, {expr.operand(1), expr.operand(0)});
        if (!ranges_.Of(difference)) return expr;
        const Interval gap = TightRangeOf(Normalize(difference));
        const Interval holds{expr.kind() == kLess ? 1 : 0,
                             expr.kind() == kEqual ? 0 : Interval::kUnbounded};
        if (gap.min >= holds.min && gap.max <= holds.max) return truth(true);
        return gap.max < holds.min || gap.min > holds.max ? truth(false) : expr;
      }
      default:
        return expr;
    }
  }

  bool ComparesIndices(const Expr& condition) const {
    if (condition.dtype() != DType::kBool) return ranges_.Of(condition).has_value();
    return condition.kind() != kLoad &&
           std::ranges::all_of(condition.operands(),
                               [&](const Expr& part) { return ComparesIndices(part); });
  }

  Interval RangeOf(const Polynomial& polynomial) const {
    Interval sum{0, 0};
    for (const auto& [product, coefficient] : polynomial.terms) {
      Interval term{coefficient, coefficient};
      for (const Expr& atom : product) term = term * ranges_.Of(atom).value_or(Interval{});
      sum = sum + term;
    }
    return sum;
  }

  // Works like RangeOf, but also knows that a counter is below its symbolic extent.
  Interval TightRangeOf(const Polynomial& polynomial) {
    Interval range = RangeOf(polynomial);
    if (const std::optional<Polynomial> lowest = AtLastIteration(polynomial, /*sign=*/-1))
      range.min = std::max(range.min, RangeOf(*lowest).min);
    if (const std::optional<Polynomial> highest = AtLastIteration(polynomial, /*sign=*/1))
      range.max = std::min(range.max, RangeOf(*highest).max);
    return range;
  }

  // Gives the counters with symbolic extents their last values in each term that has this sign,
  // which moves the polynomial in that direction. Returns nullopt if there are none.
  std::optional<Polynomial> AtLastIteration(const Polynomial& polynomial, int sign) {
    const auto extent_of = [&](const Expr& atom) {
      return atom.kind() == kVariable ? ranges_.SymbolicExtentOf(atom.name()) : std::nullopt;
    };
    const auto is_counter = [&](const Expr& atom) { return extent_of(atom).has_value(); };
    const auto may_be_negative = [&](const Expr& atom) {
      return ranges_.Of(atom).value_or(Interval{}).min < 0;
    };
    std::optional<Polynomial> moved;
    for (const auto& [product, coefficient] : polynomial.terms) {
      if ((coefficient > 0) != (sign > 0) || std::ranges::none_of(product, is_counter) ||
          std::ranges::any_of(product, may_be_negative)) {
        continue;
      }
      Expr last = coefficient;
      for (const Expr& atom : product)
        last = last * (is_counter(atom) ? *extent_of(atom) - 1 : atom);
      moved = std::move(moved).value_or(polynomial) + Expand(last);
      moved = *std::move(moved) - Polynomial{{{product, coefficient}}};
    }
    return moved;
  }

  Polynomial Normalize(const Expr& index) { return Recombine(Expand(index)); }

  Polynomial Expand(const Expr& index) {
    switch (index.kind()) {
      case kConstant:
        return Polynomial::Constant(index.value().integer);
      case kVariable: {
        const Interval range = ranges_.Of(index).value_or(Interval{});
        return range.min == range.max ? Polynomial::Constant(range.min) : Polynomial::Atom(index);
      }
      case kAdd:
        return Expand(index.operand(0)) + Expand(index.operand(1));
      case kSub:
        return Expand(index.operand(0)) - Expand(index.operand(1));
      case kMul:
        return WithoutIndicators(Multiply(Expand(index.operand(0)), Expand(index.operand(1)))
                                     .value_or(Polynomial::Atom(index)));
      case kFloorDiv:
        return DivideOnce(index.operand(0), index.operand(1)).quotient;
      case kFloorMod:
        return DivideOnce(index.operand(0), index.operand(1)).remainder;
      case kMin:
      case kMax:
        return Extreme(index.kind(), Normalize(index.operand(0)), Normalize(index.operand(1)));
      default:
        return Polynomial::Atom(RunOnOperands(index));
    }
  }

  // If x is not negative, min(x, 1) only says whether it is zero, so x * min(x, 1) is x.
  Polynomial WithoutIndicators(Polynomial polynomial) const {
    for (const auto& [product, coefficient] : polynomial.terms) {
      const auto indicator = std::ranges::find_if(product, [&](const Expr& atom) {
        return atom.kind() == kMin && atom.operand(1).AsInteger() == 1 &&
               std::ranges::contains(product, atom.operand(0)) &&
               ranges_.Of(atom).value_or(Interval{}).min >= 0;
      });
      if (indicator == product.end()) continue;
      Polynomial::Product rest = product;
      rest.erase(rest.begin() + (indicator - product.begin()));
      return WithoutIndicators(polynomial - Polynomial{{{product, coefficient}}} +
                               Polynomial{{{rest, coefficient}}});
    }
    return polynomial;
  }

  Polynomial Extreme(ExprKind kind, const Polynomial& a, const Polynomial& b) {
    const Interval gap = TightRangeOf(b - a);
    if (gap.min >= 0) return kind == kMin ? a : b;
    if (gap.max <= 0) return kind == kMin ? b : a;
    std::vector<Expr> operands{a.ToExpr(), b.ToExpr()};
    std::ranges::sort(operands, std::greater());
    return Polynomial::Atom(Expr::Make(kind, std::move(operands)));
  }

  // Memoises divisions. The rules below expand the operands of atoms again, which would otherwise
  // double the time with each level of nesting.
  const Division& DivideOnce(const Expr& dividend, const Expr& divisor) {
    const std::pair key(dividend, divisor);
    if (const auto known = divisions_.find(key); known != divisions_.end()) return known->second;
    return divisions_.emplace(key, Divide(Normalize(dividend), Normalize(divisor))).first->second;
  }

  Division Divide(const Polynomial& dividend, const Polynomial& divisor) {
    if (const int64_t constant = divisor.AsConstant().value_or(0); constant > 0) {
      return Divide(dividend, constant);
    }
    if (std::optional<Division> parts = LongDivision(dividend, divisor)) {
      const Polynomial& rest = parts->remainder;
      if (rest.terms.empty() || (RangeOf(rest).min >= 0 && TightRangeOf(divisor - rest).min > 0))
        return *std::move(parts);
    }
    return Opaque(dividend.ToExpr(), divisor.ToExpr());
  }

  Division Divide(const Polynomial& dividend, int64_t divisor) {
    const Division plain = TakeMultiples(dividend, divisor);
    const Division rest = DivideRest(plain.remainder, divisor);
    return {plain.quotient + rest.quotient, rest.remainder};
  }

  Division DivideRest(const Polynomial& dividend, int64_t divisor) {
    const Interval range = RangeOf(dividend);
    const int64_t least = FloorQuotient(range.min, divisor);
    if (range.IsBounded() && least == FloorQuotient(range.max, divisor)) {
      return {Polynomial::Constant(least), dividend - Polynomial::Constant(least) * divisor};
    }

    // If 0 <= r < f, then (x * f + r) / (d * f) is x / d, and r goes into the remainder.
    std::set<int64_t, std::greater<>> factors;
    for (const auto& [product, coefficient] : dividend.terms) {
      if (!product.empty()) factors.insert(std::gcd(coefficient % divisor, divisor));
    }
    factors.erase(1);
    for (const int64_t factor : factors) {
      const Division low = TakeMultiples(dividend, factor);
      const Interval low_range = RangeOf(low.remainder);
      if (low_range.min < 0 || low_range.max >= factor) continue;
      const Division high = Divide(low.quotient, divisor / factor);
      return {high.quotient, high.remainder * factor + low.remainder};
    }

    Division result = Opaque(dividend.ToExpr(), divisor);
    if (const std::optional<Expr> atom = dividend.AsAtom()) {
      const int64_t earlier = ConstantDivisor(*atom, kFloorDiv);
      if (earlier != 0 && earlier < Interval::kUnbounded / divisor) {
        result.quotient = Divide(Expand(atom->operand(0)), earlier * divisor).quotient;
      }
      const int64_t modulus = ConstantDivisor(*atom, kFloorMod);
      if (modulus != 0 && modulus % divisor == 0) {
        result.remainder = Divide(Expand(atom->operand(0)), divisor).remainder;
      }
    }
    return result;
  }

  // Writes x % d as x - (x / d) * d wherever that cancels a division.
  Polynomial Recombine(const Polynomial& sum) {
    if (sum.terms.size() < 2) return sum;
    for (const auto& [product, coefficient] : sum.terms) {
      for (size_t i = 0; i < product.size(); ++i) {
        const Expr& atom = product[i];
        if (atom.kind() != kFloorMod || atom.operand(1).AsInteger().value_or(1) <= 0) continue;
        Polynomial::Product others = product;
        others.erase(others.begin() + static_cast<int64_t>(i));
        const Polynomial quotient = DivideOnce(atom.operand(0), atom.operand(1)).quotient;
        const Polynomial rest = Expand(atom.operand(0)) - quotient * Expand(atom.operand(1));
        const Polynomial rewritten =
            sum + (rest - Polynomial::Atom(atom)) * Polynomial{{{others, coefficient}}};
        if (CountDivisions(rewritten) < CountDivisions(sum)) return Recombine(rewritten);
      }
    }
    return sum;
  }

  const Ranges& ranges_;
  std::map<std::pair<Expr, Expr>, Division> divisions_;
};

}  // namespace

Expr Simplify(const Expr& expr, const Ranges& ranges) { return Simplifier(ranges).Run(expr); }

std::optional<int64_t> Stride(const Expr& index, const std::string& variable) {
  if (!Mentions(index, variable)) return 0;
  if (index.kind() == kVariable) return 1;
  if (index.kind() != kAdd && index.kind() != kSub && index.kind() != kMul) return std::nullopt;
  const std::optional<int64_t> left = Stride(index.operand(0), variable);
  const std::optional<int64_t> right =
      index.kind() == kMul ? index.operand(1).AsInteger() : Stride(index.operand(1), variable);
  if (!left || !right) return std::nullopt;
  // The stride wraps on overflow, as the index does.
  return Must(Apply(index.kind(), DType::kI64, std::array{Scalar{*left}, Scalar{*right}})).integer;
}

}  // namespace granary
