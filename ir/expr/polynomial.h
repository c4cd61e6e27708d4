// The simplifier's normal form for indices: a sum of products of atoms, where an atom is a variable
// or whatever else cannot be multiplied out.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "ir/expr/expr.h"

namespace granary {

struct Polynomial {
  using Product = std::vector<Expr>;  // Sorted. The constant term's is empty.

  std::map<Product, int64_t> terms;  // No coefficient is zero.

  static Polynomial Constant(int64_t value);
  static Polynomial Atom(Expr atom);

  void Add(const Product& product, int64_t coefficient);

  std::optional<int64_t> AsConstant() const;
  std::optional<Expr> AsAtom() const;
  Expr ToExpr() const;
};

Polynomial operator+(Polynomial a, const Polynomial& b);
Polynomial operator-(Polynomial a, const Polynomial& b);
Polynomial operator*(const Polynomial& a, const Polynomial& b);
Polynomial operator*(const Polynomial& a, int64_t factor);

}  // namespace granary
