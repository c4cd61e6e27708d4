// Splits a function between the target, its host and the user's own functions.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "compiler/partition/partition.h"
#include "compiler/target/target.h"

namespace granary {

// For a person.
struct RegionSummary {
  std::string back_end;
  std::string owner;  // The node whose body it is in, if any.
  size_t node_count = 0;
  size_t input_count = 0;  // Without weights.
  size_t output_count = 0;
  std::vector<std::string> reasons;  // One for each node that keeps it from the target.
};

// As Partition, with the results on the target's side. Appends to `summaries`.
Module SplitIntoRegions(const Function& function, const Target& target,
                        std::span<const Side> parameters, const std::string& owner,
                        std::vector<RegionSummary>& summaries);

}  // namespace granary
