// Arithmetic on symbolic integers that keeps them plain. Two extents count as equal only if they
// are spelled alike, so a minimum that can be decided must not stay in one. Every result is
// simplified.
#pragma once

#include <cstdint>
#include <optional>

#include "ir/expr/expr.h"

namespace granary::onnx_import {

// Whether a condition on symbolic integers can be shown to hold for all their values.
bool Proves(const Expr& condition);

Expr Least(const Expr& a, const Expr& b);
Expr Greatest(const Expr& a, const Expr& b);

// 1 or 0. Unlike a select, these are integers that the simplifier can reason about.
Expr OneIfLess(const Expr& a, const Expr& b);
Expr OneIfEqual(const Expr& a, const Expr& b);
Expr Choose(const Expr& one_or_zero, const Expr& if_one, const Expr& if_zero);

// Rounds down. The divisor may not be negative; where it is zero, the result means nothing.
Expr Quotient(const Expr& dividend, const Expr& divisor);
// The quotient, if the dividend is plainly a multiple of the divisor.
std::optional<Expr> ExactQuotient(const Expr& dividend, const Expr& divisor);

// `expr`, with `into` wherever it holds `from`.
Expr Replace(const Expr& expr, const Expr& from, const Expr& into);

// The number of nodes in the tree.
int64_t SizeOf(const Expr& expr);
// An expression that is built on again and again may double each time, so none grows past this.
constexpr int64_t kMaxExprSize = 64;

}  // namespace granary::onnx_import
