// Checks on the axes and extents that a model supplies, before any arithmetic is done on them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/expr/shape.h"
#include "support/error.h"

namespace granary::onnx_import {

// For code that cannot work with a symbolic extent. There is none, since --dim fixes them all.
std::vector<int64_t> FixedExtents(const Shape& shape);

// Fails for a negative extent, and past the graph's limits on rank and size.
Result<int64_t> CountElements(std::span<const int64_t> extents);

// Counts a negative axis from the end. Fails for one that is out of range, or repeated.
Result<int64_t> ResolveAxis(int64_t axis, int64_t rank);
Result<std::vector<int64_t>> ResolveAxes(std::span<const int64_t> axes, int64_t rank);

// The axes in [begin, end).
std::vector<int64_t> AxisRange(int64_t begin, int64_t end);

}  // namespace granary::onnx_import
