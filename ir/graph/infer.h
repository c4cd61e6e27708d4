// Type and shape inference for the graph's primitives. These rules are the only check between a
// user's model and generated code, so whatever they accept must lower, and must stay in bounds. A
// bound that depends on a symbolic extent is refused here only if it fails for every value;
// otherwise requirements.h turns it into a run-time check.
#pragma once

#include <span>

#include "ir/graph/graph.h"

namespace granary {

// Returns the type of `node`, given the types of its inputs. Fails, with a message for the user, if
// the node is ill-typed. A call finds its callee in `callees`.
Result<StructInfo> Infer(const Node& node, std::span<const StructInfo> inputs,
                         std::span<const Function> callees);

// Returns the shape to which `a` and `b` broadcast, as in NumPy. Fails unless each pair of extents
// is symbolically equal or includes the constant 1.
Result<Shape> BroadcastShapes(std::span<const Expr> a, std::span<const Expr> b);

}  // namespace granary
