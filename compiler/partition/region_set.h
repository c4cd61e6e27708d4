// The regions that a function's annotations enclose. Every node but a source is in exactly one: a
// kRegionBegin is in the region that it leads into, and a kRegionEnd in the one that it leaves.
//
// A region needs those whose values it reads, and that of the last effect before each of its nodes.
// They are kept in an order in which each comes after all that it needs.
#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph/graph.h"

namespace granary {

struct Region {
  std::string back_end;
  std::vector<NodeId> nodes;    // In rising order, as are the next two.
  std::vector<NodeId> inputs;   // The sources, and other regions' ends, that it reads.
  std::vector<NodeId> outputs;  // Its ends that other regions read, or that are results.
};

// Refers to its function.
class RegionSet {
 public:
  // What no annotation touches, such as a kRequire, goes to `default_back_end`. Fails if one
  // region is annotated for two back ends, if a value leaves or enters one without an annotation,
  // and if regions need each other.
  static Result<RegionSet> Of(const Function& annotated, std::string_view default_back_end);

  const std::vector<Region>& regions() const { return regions_; }
  // In constant time. Nothing for a source.
  std::optional<size_t> RegionOf(NodeId id) const { return region_of_[id]; }

  // Merges the regions of one back end that are neighbours or lie side by side, unless another back
  // end must run between them, which would make a cycle. Takes about linear time.
  void Merge();

 private:
  explicit RegionSet(const Function& annotated) : function_(&annotated) {}

  // Puts the nodes of each region into the one that `numbers` gives it, and finds the borders anew.
  void Renumber(const std::vector<size_t>& numbers);
  void FindBorders();
  Result<std::vector<size_t>> PlacesInOrder() const;
  std::vector<size_t> Levels() const;

  const Function* function_;
  std::vector<Region> regions_;
  std::vector<std::optional<size_t>> region_of_;
  std::vector<std::set<size_t>> needs_;
};

}  // namespace granary
