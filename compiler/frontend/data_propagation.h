// Data propagation evaluates small integer tensors element by element, as symbolic integers.
// Exporters compute shapes with ordinary operators on such tensors, so this is how a reshape learns
// its result's extents at compile time.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ir/graph/graph.h"

namespace granary::frontend {

// A tensor's elements in row-major order, as i64 expressions. An element that depends on run-time
// data is nullopt.
using SymbolicElements = std::vector<std::optional<Expr>>;

// Returns the number of elements if data propagation applies to such a tensor, and otherwise
// nullopt. It applies to small static tensors of i64, i32 or bool.
std::optional<int64_t> PropagatedCount(const StructInfo& info);

struct PropagatedData {
  SymbolicElements elements;
  // The elements are right only if these hold, for example that a divisor is not zero.
  std::vector<Expr> conditions;
};

// Returns what is known about the elements of `node`, which is in `function`, given those of its
// inputs. The node and each of its inputs must have a PropagatedCount.
PropagatedData PropagateData(const Function& function, const Node& node,
                             std::span<const SymbolicElements> inputs);

}  // namespace granary::frontend
