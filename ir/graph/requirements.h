// Derives the run-time checks that a node with symbolic extents needs. They are the part of the
// typing rules (infer.h) that cannot be decided at compile time.
#pragma once

#include <vector>

#include "ir/graph/graph.h"

namespace granary {

// Returns the conditions under which `node` stays in bounds and within the limits on tensors. Its
// type must be inferred, and its inputs must be in `function`. Conditions that always hold are
// omitted, so a static node has none. Whoever evaluates a condition must treat overflow as false.
std::vector<Expr> Requirements(const Function& function, const Node& node);

}  // namespace granary
