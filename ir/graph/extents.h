// Predicates on shapes, and sizes of static tensors, that several graph passes need.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "ir/expr/shape.h"
#include "ir/graph/graph.h"

namespace granary {

inline bool IsUnit(const Expr& extent) { return extent.AsInteger() == 1; }

inline bool HasOneElement(std::span<const Expr> shape) {
  return std::ranges::all_of(shape, IsUnit);
}

// Returns whether every extent but the last is 1.
inline bool IsRow(std::span<const Expr> shape) {
  return shape.empty() || HasOneElement(shape.first(shape.size() - 1));
}

inline bool HaveSameLastExtent(const Shape& a, const Shape& b) {
  return !a.empty() && !b.empty() && a.back() == b.back();
}

// Returns the number of elements, or nullopt if an extent is symbolic.
inline std::optional<int64_t> StaticCount(std::span<const Expr> shape) {
  uint64_t count = 1;  // It is unsigned because it may overflow before an extent of zero.
  for (const Expr& extent : shape) {
    const std::optional<int64_t> value = extent.AsInteger();
    if (!value) return std::nullopt;
    count *= *value;
  }
  return count;
}

// Returns whether both the node's shape and its attributes are static.
inline bool MentionsNoVariable(const Node& node) {
  return StaticCount(node.info.shape) && node.attributes.IsStatic();
}

// Returns the size of a tensor, whose extents must all be static.
inline int64_t ByteSize(const StructInfo& info) {
  return StaticCount(info.shape).value() * ByteSize(info.dtype);
}

}  // namespace granary
