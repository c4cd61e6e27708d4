// Checks on the axes and extents that a model supplies, before any arithmetic is done on them.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "ir/expr/shape.h"
#include "support/error.h"

namespace granary::onnx_import {

using Ints = std::vector<int64_t>;

// For an operator that cannot work with a symbolic extent. The failure names `what`, as in "the
// window", and suggests --dim.
Result<int64_t> RequireStatic(const Expr& extent, std::string_view what);
Result<std::vector<int64_t>> RequireStatic(const Shape& shape, std::string_view what);

// Fails for a negative extent, and past the graph's limits on rank and size.
Result<int64_t> CountElements(std::span<const int64_t> extents);

// Counts a negative axis from the end. Fails for one that is out of range, or repeated.
Result<int64_t> ResolveAxis(int64_t axis, int64_t rank);
Result<std::vector<int64_t>> ResolveAxes(std::span<const int64_t> axes, int64_t rank);

// The axes in [begin, end).
std::vector<int64_t> AxisRange(int64_t begin, int64_t end);

}  // namespace granary::onnx_import
