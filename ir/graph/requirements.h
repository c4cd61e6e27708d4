// The part of the typing rules that symbolic extents put off until run time.
#pragma once

#include <vector>

#include "ir/graph/graph.h"

namespace granary {

// The conditions under which `node`, whose inputs are in `function` and whose struct info is
// inferred, stays within its tensors and the limits on them. Those that always hold are left out,
// so a static node has none. Whoever evaluates one must count an overflow as false.
std::vector<Expr> Requirements(const Function& function, const Node& node);

}  // namespace granary
