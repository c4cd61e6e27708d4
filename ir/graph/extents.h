// Questions about shapes that several passes ask.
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

// Whether only the last extent may differ from 1.
inline bool IsRow(std::span<const Expr> shape) {
  return shape.empty() || HasOneElement(shape.first(shape.size() - 1));
}

inline bool HaveSameLastExtent(const Shape& a, const Shape& b) {
  return !a.empty() && !b.empty() && a.back() == b.back();
}

// The number of elements, unless an extent is symbolic.
inline std::optional<int64_t> StaticCount(std::span<const Expr> shape) {
  uint64_t count = 1;  // May wrap on its way to an extent of zero.
  for (const Expr& extent : shape) {
    const std::optional<int64_t> value = extent.AsInteger();
    if (!value) return std::nullopt;
    count *= *value;
  }
  return count;
}

// Whether neither its shape nor its attributes mention a variable.
inline bool MentionsNoVariable(const Node& node) {
  return StaticCount(node.info.shape) && node.attributes.IsStatic();
}

// Of a tensor with static extents.
inline int64_t ByteSize(const StructInfo& info) {
  return StaticCount(info.shape).value() * ByteSize(info.dtype);
}

}  // namespace granary
