// Keeps only the last position of some results, as a decoder's caller wants of its logits.
#pragma once

#include <cstddef>
#include <set>

#include "ir/graph/graph.h"

namespace granary::frontend {

// The positions lie along the second-to-last axis, which each of `results` must have. Work that
// treats each position by itself is then done for just the last, unless something else needs the
// others. A run fails if there is no position. Each result of an if must have just one
// field node, as the builder gives it.
Function KeepLastPosition(const Function& function, const std::set<size_t>& results);

}  // namespace granary::frontend
