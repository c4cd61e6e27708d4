// Exporters compute shapes with ordinary operators on small integer tensors. Following those
// tensors element by element, as symbolic integers, is what lets a Reshape know its result's
// extents.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ir/graph/graph.h"

namespace granary::onnx_import {

// In row-major order, as i64. An element that depends on run-time data has no value.
using TrackedElements = std::vector<std::optional<Expr>>;

// The number of elements of a tensor that is small enough to follow, and of a type that is
// followed.
std::optional<int64_t> TrackedCount(const StructInfo& info);

struct Tracked {
  TrackedElements elements;
  std::vector<Expr> conditions;  // Under which those are right, such as that a divisor is not zero.
};

// What is known of the result of `node`, which is in `function`. It and its inputs must each have a
// TrackedCount.
Tracked Track(const Function& function, const Node& node, std::span<const TrackedElements> inputs);

}  // namespace granary::onnx_import
