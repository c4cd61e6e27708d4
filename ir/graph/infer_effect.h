// The typing rules of the primitives of class kEffect.
#pragma once

#include <span>

#include "ir/graph/graph.h"

namespace granary {

Result<StructInfo> InferEffect(const Node& node, std::span<const StructInfo> inputs);

}  // namespace granary
