#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "compiler/partition/region_set.h"
#include "ir/graph/graph.h"

namespace granary {

// Whose memory holds a value.
enum class Side : uint8_t { kHost, kDevice, kBoth };

// Of the values that a call of a region, a device copy or an extern call gives.
Side SideOfResults(const Node& node);

// Turns each region into a function, without annotations and with its own copy of each constant
// that it reads. Main keeps its parameters, and otherwise holds only calls, which name their back
// ends, their fields, and a device copy of each value that is wanted on the side where it is not.
Module Partition(const Function& annotated, const RegionSet& regions,
                 std::span<const Side> parameters, Side results);

}  // namespace granary
