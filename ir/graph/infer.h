// The typing rules of the graph's primitives. They are the only check between a user's model and
// generated code: whatever they accept can be lowered, and stays within its tensors.
// A bound that depends on a symbolic extent is refused only if it fails for every value.
#pragma once

#include <span>

#include "ir/graph/graph.h"

namespace granary {

Result<StructInfo> Infer(const Node& node, std::span<const StructInfo> inputs,
                         std::span<const Function> callees);

// As in NumPy.
Result<Shape> BroadcastShapes(std::span<const Expr> a, std::span<const Expr> b);

}  // namespace granary
