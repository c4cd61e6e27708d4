// The first and the last step of splitting a function between back ends. Annotate marks each node
// with its back end, RegionSet merges the marked nodes into regions, and Partition outlines each
// region into a function. SplitRegions runs all three.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "ir/graph/graph.h"

namespace granary {

class RegionSet;

// Which memory holds a value. Weights are on both sides.
enum class Side : uint8_t { kHost, kDevice, kBoth };

// Returns the side on which a call of a region, a device copy or an extern call puts its results.
Side SideOfResults(const Node& node);

// Makes each node a region of its own, by putting a kRegionBegin before each of its inputs and a
// kRegionEnd after its value. A field stays with its tuple, and sources are in no region.
Function Annotate(const Function& function,
                  const std::function<std::string_view(const Node&)>& back_end_of);

// Outlines each region into a function, which has no annotations and its own copy of each constant
// that it reads. `parameters` says where each argument is, and `results` where the results must go.
//
// Main keeps its parameters, which come first. Its other nodes are calls, each of which names its
// back end, their fields, and a device copy of each value that is needed on the other side.
Module Partition(const Function& annotated, const RegionSet& regions,
                 std::span<const Side> parameters, Side results);

}  // namespace granary
