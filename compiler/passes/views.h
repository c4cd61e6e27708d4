// Adds views to a function under rewrite. Each merges with the views before it where it can, and
// adds no node if it would change nothing.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/passes/rewriter.h"

namespace granary {

// Goes before a transpose if it can, so that the transpose may meet the next one.
NodeId AddReshape(Rewriter& graph, NodeId x, const Shape& shape);
NodeId AddTranspose(Rewriter& graph, NodeId x, std::vector<int64_t> axes);
NodeId AddBroadcast(Rewriter& graph, NodeId x, const Shape& shape);

// What can stand for `x` as an operand that is broadcast anyway. If `x` is a broadcast, that is its
// input, stretched only along the axes whose extent may or may not be 1.
NodeId AddUnbroadcast(Rewriter& graph, NodeId x);

}  // namespace granary
