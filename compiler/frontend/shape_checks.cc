#include "compiler/frontend/shape_checks.h"

#include <algorithm>
#include <optional>

#include "ir/expr/text.h"
#include "ir/graph/graph.h"

namespace granary::frontend {

Result<int64_t> RequireStatic(const Expr& extent, std::string_view what) {
  if (const std::optional<int64_t> known = extent.AsInteger()) return *known;
  return Fail("{} must have a fixed extent, but has {}; --dim may fix it", what, Print(extent));
}

Result<std::vector<int64_t>> RequireStatic(const Shape& shape, std::string_view what) {
  std::vector<int64_t> extents;
  for (const Expr& extent : shape) extents.push_back(GRANARY_TRY(RequireStatic(extent, what)));
  return extents;
}

Result<int64_t> CountElements(std::span<const int64_t> extents) {
  if (std::ssize(extents) > kMaxRank) {
    return Fail("rank {} is over the limit of {}", extents.size(), kMaxRank);
  }
  int64_t count = 1;  // It skips zeros, so that no stride of an empty shape overflows either.
  for (const int64_t extent : extents) {
    if (extent < 0) return Fail("shape [{}] has a negative extent", Join(extents, ", "));
    if (extent > kMaxElements / count) {
      return Fail("shape [{}] is over the limit of {} elements", Join(extents, ", "), kMaxElements);
    }
    count *= std::max<int64_t>(extent, 1);
  }
  return std::ranges::contains(extents, 0) ? 0 : count;
}

Result<int64_t> ResolveAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    return Mismatch("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Result<std::vector<int64_t>> ResolveAxes(std::span<const int64_t> axes, int64_t rank) {
  std::vector<int64_t> resolved;
  for (const int64_t given : axes) {
    const int64_t axis = GRANARY_TRY(ResolveAxis(given, rank));
    if (std::ranges::contains(resolved, axis)) return Fail("axis {} is given twice", axis);
    resolved.push_back(axis);
  }
  return resolved;
}

std::vector<int64_t> AxisRange(int64_t begin, int64_t end) {
  std::vector<int64_t> axes;
  for (int64_t axis = begin; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

}  // namespace granary::frontend
