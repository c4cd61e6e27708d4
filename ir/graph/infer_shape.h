// The half of Infer that is about shapes.
#pragma once

#include <span>

#include "ir/graph/graph.h"

namespace granary {

// Simplified, and within the limits. `inputs` are tensors, and as many as the primitive takes.
Result<Shape> InferShape(const Node& node, std::span<const StructInfo> inputs);

Result<Attributes> SimplifiedAttributes(const Node& node);

}  // namespace granary
