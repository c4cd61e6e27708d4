// A loop's carried value may change in extent from one iteration to the next. The body's parameter
// then has a variable on that axis, which the loop lists in `values`. The loop binds it whenever it
// gives the parameter a value, so afterwards it holds the extent of the loop's result.
#pragma once

#include <cstddef>
#include <set>
#include <vector>

#include "ir/graph/graph.h"

namespace granary {

struct VaryingExtent {
  Expr variable;
  size_t carried;  // Counts the carried values, without a while's condition.
  size_t axis;
};

// Returns where the variables of a scan or a while stand in its carried values.
std::vector<VaryingExtent> VaryingExtents(const Node& loop);

// Returns the variables that the nodes of `function` and of its bodies bind, which have no value at
// its start.
std::set<Expr> BoundVariables(const Function& function);

}  // namespace granary
