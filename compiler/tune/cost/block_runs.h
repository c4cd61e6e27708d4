// Estimates how often each block of a kernel runs, by evaluating its index arithmetic without data.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>

#include "ir/loops/loops.h"

namespace granary {

using IndexValues = std::unordered_map<std::string, int64_t>;

// Evaluates an integer expression. A load, a float, a dot product, an operation that faults and a
// variable that is missing from `values` all count as zero.
int64_t IndexValue(const Expr& expr, const IndexValues& values);

using BlockRuns = std::map<const Block*, double>;

// Returns how often each block within `body` runs, and omits blocks that were never reached. If
// branches or inner extents depend on a loop's counter, the counts are estimated by sampling it.
BlockRuns CountRuns(const Block& body, IndexValues variables);

}  // namespace granary
