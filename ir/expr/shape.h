// A shape is a list of extents, each of which is an i64 expression. A static extent is a constant,
// and a symbolic one mentions variables whose values are known only at run time.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ir/expr/expr.h"

namespace granary {

// The IRs keep every extent simplified, so == tests for symbolic equality.
using Shape = std::vector<Expr>;

Shape ToShape(std::span<const int64_t> extents);
// Returns the extents as numbers, or nullopt if any is symbolic.
std::optional<std::vector<int64_t>> StaticExtents(std::span<const Expr> shape);

// Returns the simplified product of the extents.
Expr ElementCount(std::span<const Expr> shape);

// These convert between one index for each axis and a row-major offset. They do not simplify.
Expr Flatten(std::span<const Expr> indices, std::span<const Expr> shape);
std::vector<Expr> Unflatten(const Expr& position, std::span<const Expr> shape);

}  // namespace granary
