// The simplifier's normal form for indices is a polynomial with integer coefficients. Its
// indeterminates are *atoms*: variables, and subexpressions that cannot be multiplied out, such as
// a quotient or a minimum.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "ir/expr/expr.h"

namespace granary {

struct Polynomial {
  using Product = std::vector<Expr>;  // The atoms are sorted. The constant term has none.

  std::map<Product, int64_t> terms;  // No coefficient is zero.

  static Polynomial Constant(int64_t value);
  static Polynomial Atom(Expr atom);

  // Adds the term `coefficient` * `product`.
  void Add(const Product& product, int64_t coefficient);

  // These return nullopt unless the polynomial is a constant, or exactly one atom.
  std::optional<int64_t> AsConstant() const;
  std::optional<Expr> AsAtom() const;
  Expr ToExpr() const;
};

Polynomial operator+(Polynomial a, const Polynomial& b);
Polynomial operator-(Polynomial a, const Polynomial& b);
Polynomial operator*(const Polynomial& a, const Polynomial& b);
Polynomial operator*(const Polynomial& a, int64_t factor);

}  // namespace granary
