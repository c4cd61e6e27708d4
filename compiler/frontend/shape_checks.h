// Validates the axes and extents that a model supplies. Call these before doing any arithmetic on
// such numbers, which are untrusted and could overflow.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "ir/expr/shape.h"
#include "support/error.h"

namespace granary::frontend {

using Ints = std::vector<int64_t>;

// Works like Fail, for operands whose ranks or extents do not suit an operator. Such an error in a
// branch of an If is put off until that branch is taken.
template <typename... Args>
std::unexpected<Error> Mismatch(std::format_string<const Args&...> format,
                                const Args&... arguments) {
  return std::unexpected(Error{Format<Args...>(format, arguments...), ErrorKind::kShapeMismatch});
}

// These return constant extents as numbers, for an operator that cannot handle symbolic ones.
// Otherwise they fail with a message that names `what`, such as "the window", and suggests --dim.
Result<int64_t> RequireStatic(const Expr& extent, std::string_view what);
Result<std::vector<int64_t>> RequireStatic(const Shape& shape, std::string_view what);

// Returns the product of `extents`. Fails if one is negative, or if the shape exceeds the graph's
// limits on rank and size.
Result<int64_t> CountElements(std::span<const int64_t> extents);

// These return axes in [0, rank), counting a negative one from the end. They fail for an axis that
// is out of range or repeated.
Result<int64_t> ResolveAxis(int64_t axis, int64_t rank);
Result<std::vector<int64_t>> ResolveAxes(std::span<const int64_t> axes, int64_t rank);

// Returns the numbers in [begin, end).
std::vector<int64_t> AxisRange(int64_t begin, int64_t end);

}  // namespace granary::frontend
