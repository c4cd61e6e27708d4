// Splits a model between back ends: the target, its host, and the user's extern functions.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace granary {

struct LiftedModel;
struct Target;

// Describes one region, for `granary inspect --stage regions`.
struct RegionSummary {
  std::string back_end;
  std::string owner;  // The origin of the if or loop in whose body it is, if any.
  size_t node_count = 0;
  size_t input_count = 0;  // Weights are not counted.
  size_t output_count = 0;
  std::vector<std::string> reasons;  // One for each node that cannot run on the target.
};

// Partitions the run module of each function of a freshly lifted model, as Partition describes,
// with the results on the target's side. The setup is left alone, since all of it runs on the host.
// Returns a summary of each region: function by function, and in the order in which they run.
std::vector<RegionSummary> SplitRegions(LiftedModel& model, const Target& target);

}  // namespace granary
