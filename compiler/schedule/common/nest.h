// The loops around a stage's tiles.
#pragma once

#include <vector>

#include "compiler/schedule/common/stages.h"
#include "ir/expr/ranges.h"

namespace granary {

// One loop that computes the stage over its free axes. `outer` has the value of each of the
// result's axes that is an outer axis, and `ranges` knows their variables.
Result<For> BuildNest(const Stages& stages, size_t stage, const std::vector<Expr>& outer,
                      const Ranges& ranges);

// Appends `then`, under `condition` unless the ranges decide that.
void AppendIf(const Expr& condition, const Ranges& ranges, Block then, Block& code);

// Appends a let for an index, unless it is a constant or a variable already, and returns what
// stands for it.
Expr NameIndex(const std::string& name, const Expr& index, Ranges& ranges, Block& code);

}  // namespace granary
