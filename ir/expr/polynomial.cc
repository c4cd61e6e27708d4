#include "ir/expr/polynomial.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace granary {
namespace {

// Coefficients wrap, as the arithmetic that they stand for does.
int64_t Sum(uint64_t a, uint64_t b) { return static_cast<int64_t>(a + b); }
int64_t Times(uint64_t a, uint64_t b) { return static_cast<int64_t>(a * b); }

Expr AddTerm(const Expr& sum, const Polynomial::Product& product, int64_t coefficient) {
  Expr term = 1;
  for (const Expr& atom : product) term = term * atom;
  if (coefficient < 0 && sum != 0) return sum - term * Times(coefficient, -1);
  return sum + term * coefficient;
}

}  // namespace

Polynomial Polynomial::Constant(int64_t value) {
  Polynomial constant;
  constant.Add({}, value);
  return constant;
}

Polynomial Polynomial::Atom(Expr atom) { return {{{{std::move(atom)}, 1}}}; }

void Polynomial::Add(const Product& product, int64_t coefficient) {
  const auto term = terms.try_emplace(product).first;
  term->second = Sum(term->second, coefficient);
  if (term->second == 0) terms.erase(term);
}

std::optional<int64_t> Polynomial::AsConstant() const {
  if (terms.empty()) return 0;
  if (terms.size() == 1 && terms.begin()->first.empty()) return terms.begin()->second;
  return std::nullopt;
}

std::optional<Expr> Polynomial::AsAtom() const {
  if (terms.size() != 1) return std::nullopt;
  const auto& [product, coefficient] = *terms.begin();
  if (product.size() != 1 || coefficient != 1) return std::nullopt;
  return product.front();
}

// The constant goes last, where it can become part of an address.
Expr Polynomial::ToExpr() const {
  Expr sum = 0;
  for (const auto& [product, coefficient] : terms) {
    if (!product.empty()) sum = AddTerm(sum, product, coefficient);
  }
  const auto constant = terms.find({});
  return constant == terms.end() ? sum : AddTerm(sum, {}, constant->second);
}

Polynomial operator+(Polynomial a, const Polynomial& b) {
  for (const auto& [product, coefficient] : b.terms) a.Add(product, coefficient);
  return a;
}

Polynomial operator-(Polynomial a, const Polynomial& b) {
  for (const auto& [product, coefficient] : b.terms) a.Add(product, Times(coefficient, -1));
  return a;
}

Polynomial operator*(const Polynomial& a, const Polynomial& b) {
  Polynomial result;
  for (const auto& [left, left_coefficient] : a.terms) {
    for (const auto& [right, right_coefficient] : b.terms) {
      Polynomial::Product product;
      std::ranges::merge(left, right, std::back_inserter(product));
      result.Add(product, Times(left_coefficient, right_coefficient));
    }
  }
  return result;
}

Polynomial operator*(const Polynomial& a, int64_t factor) {
  Polynomial scaled = a;
  for (auto& [product, coefficient] : scaled.terms) coefficient = Times(coefficient, factor);
  std::erase_if(scaled.terms, [](const auto& term) { return term.second == 0; });
  return scaled;
}

}  // namespace granary
