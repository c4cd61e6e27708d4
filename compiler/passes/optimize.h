// The graph passes, in order. They see a model's structure and never its names, the order of its
// nodes or its weights' values, so none of those reaches a kernel's key. The one exception is a
// coefficient of a recognised pattern, such as GELU's, which is checked by value.
#pragma once

#include <functional>
#include <string_view>

#include "compiler/target/target.h"
#include "ir/graph/graph.h"

namespace granary {

using PassObserver = std::function<void(std::string_view pass, const Function& after)>;

// Takes a function without calls, and keeps its parameters, its effects in their order, and the
// types of its results. A node may move past a later effect, but never before an earlier one.
// No pass reorders arithmetic or removes a cast that the model spells out, but a recognised pattern
// may round differently. The target decides only where 16-bit floats are rounded. Time is linear in
// the number of nodes.
Function Optimize(Function function, const Target& target, const PassObserver& observe = {});

}  // namespace granary
