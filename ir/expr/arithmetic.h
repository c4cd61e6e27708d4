// The reference semantics of scalar expressions. Constant folding and the interpreter compute with
// these functions, and generated code is tested against them.
#pragma once

#include <span>

#include "ir/expr/expr.h"
#include "support/error.h"

namespace granary {

// Returns the result of the operation `kind`, which must not be a constant, a variable, a load or a
// cast. `dtype` is the type of the last operand. Fails on a fault: an integer division by zero, or
// a checked index that is out of range.
Result<Scalar> Apply(ExprKind kind, DType dtype, std::span<const Scalar> operands);

// These divide and round down or up. The divisor must not be zero, and the quotient must not
// overflow.
constexpr int64_t FloorQuotient(int64_t dividend, int64_t divisor) {
  const bool rounded_up = dividend % divisor != 0 && (dividend < 0) != (divisor < 0);
  return (dividend / divisor) - (rounded_up ? 1 : 0);
}

constexpr int64_t CeilQuotient(int64_t dividend, int64_t divisor) {
  return -FloorQuotient(-dividend, divisor);
}

}  // namespace granary
