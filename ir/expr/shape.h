// Shapes, whose extents are symbolic integers. A static extent is a constant.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ir/expr/expr.h"

namespace granary {

// Each extent is kept simplified, so == compares what they mean.
using Shape = std::vector<Expr>;

Shape ToShape(std::span<const int64_t> extents);
// The extents, if all are constant.
std::optional<std::vector<int64_t>> StaticExtents(std::span<const Expr> shape);

Expr ElementCount(std::span<const Expr> shape);

// Between indices and their position in row-major order.
Expr Flatten(std::span<const Expr> indices, std::span<const Expr> shape);
std::vector<Expr> Unflatten(const Expr& position, std::span<const Expr> shape);

}  // namespace granary
