#pragma once

#include <functional>
#include <string_view>

#include "ir/graph/graph.h"

namespace granary {

// Makes each node a region of its own: a kRegionBegin before each input, and a kRegionEnd after its
// value. A field stays with its tuple, and sources are in no region.
Function Annotate(const Function& function,
                  const std::function<std::string_view(const Node&)>& back_end_of);

}  // namespace granary
