// Brings every index in an expression to a normal form, and decides the comparisons that the ranges
// decide. This is what turns a chain of reshapes, transposes and tiles back into a plain stride.
// Arithmetic on data is left exactly as it is.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "ir/expr/expr.h"
#include "ir/expr/ranges.h"

namespace granary {

Expr Simplify(const Expr& expr, const Ranges& ranges = {});

// How much a simplified index grows with each step of `variable`, if that is a constant.
std::optional<int64_t> Stride(const Expr& index, const std::string& variable);

}  // namespace granary
