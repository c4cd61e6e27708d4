// The shape rules of the primitives, which are private to Infer. A new primitive that is not
// elementwise gets a case in ApplyRule, in infer_shape.cc.
#pragma once

#include <span>

#include "ir/graph/graph.h"

namespace granary {

// Returns the simplified shape of `node`. Fails if the node breaks its rule, or the shape exceeds
// the limits on tensors. `inputs` must be tensors, and as many as the primitive takes.
Result<Shape> InferShape(const Node& node, std::span<const StructInfo> inputs);

// Returns the node's attributes with every expression simplified, so that no constant escapes the
// rules' checks by hiding in arithmetic. Fails on an expression of the wrong type, or one that has
// no variable and yet does not fold.
Result<Attributes> SimplifiedAttributes(const Node& node);

}  // namespace granary
