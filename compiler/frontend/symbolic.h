// Arithmetic on symbolic integers, with a stronger prover than the simplifier's. The IR treats two
// extents as equal only if they simplify to the same expression, so a minimum or a maximum that can
// be decided must not remain in one. Every arithmetic result is simplified.
#pragma once

#include <cstdint>
#include <optional>

#include "ir/expr/expr.h"

namespace granary::frontend {

// Returns true if `condition` provably holds for all non-negative values of its variables. False
// means only that no proof was found.
bool CanProve(const Expr& condition);

// These are Min and Max, but return one operand alone where CanProve orders the two.
Expr Least(const Expr& a, const Expr& b);
Expr Greatest(const Expr& a, const Expr& b);

// These express comparisons and selection as arithmetic on 1 and 0, which the simplifier can reason
// about. It would treat a select as data.
Expr OneIfLess(const Expr& a, const Expr& b);
Expr OneIfEqual(const Expr& a, const Expr& b);
Expr Choose(const Expr& one_or_zero, const Expr& if_one, const Expr& if_zero);

// Returns the quotient, rounded down. The divisor must not be negative. Where it is zero, the
// result is meaningless but does not fault.
Expr Quotient(const Expr& dividend, const Expr& divisor);
// Returns the quotient if the remainder simplifies to zero, and otherwise nullopt.
std::optional<Expr> ExactQuotient(const Expr& dividend, const Expr& divisor);

// Returns `expr` with each occurrence of the subexpression `from` replaced by `into`.
Expr Replace(const Expr& expr, const Expr& from, const Expr& into);

// Returns the number of nodes in the tree.
int64_t SizeOf(const Expr& expr);
// An extent can double in size with each operator. Data propagation gives up on an expression that
// is larger than this, and an importer should replace one by GraphBuilder::Alias.
constexpr int64_t kMaxExprSize = 64;

}  // namespace granary::frontend
