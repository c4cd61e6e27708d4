// The algebraic simplifier for index arithmetic. It is what turns a chain of reshapes, transposes
// and tilings back into a plain stride.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "ir/expr/expr.h"
#include "ir/expr/ranges.h"

namespace granary {

// Returns `expr` with every index (see ranges.h) in a normal form, and with the comparisons and
// selects folded that `ranges` decides. Arithmetic on data is left exactly as it is, so no
// floating-point result changes.
Expr Simplify(const Expr& expr, const Ranges& ranges = {});

// Returns how much `index`, which must be simplified, grows when `variable` grows by 1. Returns
// nullopt if that is not a constant.
std::optional<int64_t> Stride(const Expr& index, const std::string& variable);

}  // namespace granary
