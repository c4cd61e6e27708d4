// Helpers that add views to a function that is being rewritten. Each merges its view with those
// before it where it can, and returns its input if the view would change nothing.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/passes/rewriter.h"

namespace granary {

// If `x` is a transpose, this tries to put the reshape before it, so that the transpose can merge
// with the next one.
NodeId AddReshape(Rewriter& graph, NodeId x, const Shape& shape);
NodeId AddTranspose(Rewriter& graph, NodeId x, std::vector<int64_t> axes);
NodeId AddBroadcast(Rewriter& graph, NodeId x, const Shape& shape);

// Returns a smaller value that can replace `x` as an operand that is broadcast implicitly. If `x`
// is a broadcast, that is its input, expanded only along the axes whose extent may or may not be 1.
NodeId AddUnbroadcast(Rewriter& graph, NodeId x);

}  // namespace granary
