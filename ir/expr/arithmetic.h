// What each kind of expression computes. Generated code is tested against this.
#pragma once

#include <span>

#include "ir/expr/expr.h"
#include "support/error.h"

namespace granary {

// Any kind but a constant, variable, load or cast. `dtype` is that of the last operand. Fails on a
// fault.
Result<Scalar> Apply(ExprKind kind, DType dtype, std::span<const Scalar> operands);

// The divisor must not be zero, nor the quotient overflow.
constexpr int64_t FloorQuotient(int64_t dividend, int64_t divisor) {
  const bool rounded_up = dividend % divisor != 0 && (dividend < 0) != (divisor < 0);
  return (dividend / divisor) - (rounded_up ? 1 : 0);
}

constexpr int64_t CeilQuotient(int64_t dividend, int64_t divisor) {
  return -FloorQuotient(-dividend, divisor);
}

}  // namespace granary
