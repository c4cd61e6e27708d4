#include "ir/expr/shape.h"

#include "ir/expr/simplify.h"

namespace granary {

Shape ToShape(std::span<const int64_t> extents) { return {extents.begin(), extents.end()}; }

std::optional<std::vector<int64_t>> StaticExtents(std::span<const Expr> shape) {
  std::vector<int64_t> extents;
  for (const Expr& extent : shape) {
    const std::optional<int64_t> value = extent.AsInteger();
    if (!value) return std::nullopt;
    extents.push_back(*value);
  }
  return extents;
}

Expr ElementCount(std::span<const Expr> shape) {
  Expr count = 1;
  for (const Expr& extent : shape) count = count * extent;
  return Simplify(count);
}

Expr Flatten(std::span<const Expr> indices, std::span<const Expr> shape) {
  Expr position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    position = position * shape[axis] + indices[axis];
  }
  return position;
}

std::vector<Expr> Unflatten(const Expr& position, std::span<const Expr> shape) {
  std::vector<Expr> indices(shape.size());
  Expr rest = position;
  for (size_t axis = shape.size(); axis-- > 1;) {
    indices[axis] = FloorMod(rest, shape[axis]);
    rest = FloorDiv(rest, shape[axis]);
  }
  if (!indices.empty()) indices.front() = rest;
  return indices;
}

}  // namespace granary
