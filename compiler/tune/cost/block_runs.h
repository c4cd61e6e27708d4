// Follows a kernel's index arithmetic without touching any data.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "ir/loops/loops.h"

namespace granary {

using IndexValues = std::map<std::string, int64_t>;

// A load, a float, a fault and a variable without a value all count as zero.
int64_t IndexValue(const Expr& expr, const IndexValues& values);

using BlockRuns = std::map<const Block*, double>;

// How often each block within `body` runs. Where a counter steers branches or other loops, this is
// an estimate from some of its values.
BlockRuns CountRuns(const Block& body, IndexValues variables);

}  // namespace granary
