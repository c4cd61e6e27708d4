#pragma once

#include <vector>

#include "compiler/schedule/common/variant.h"
#include "compiler/target/target.h"
#include "ir/graph/graph.h"

namespace granary {

// By rule. Nothing is packed for a GPU. `precision` is the least that the user allows.
Variant ChooseVariant(const Function& kernel, const std::vector<bool>& is_stored,
                      const Target& target, Precision precision);

}  // namespace granary
