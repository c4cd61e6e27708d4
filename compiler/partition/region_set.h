// Finds and merges the regions that a function's annotations enclose. Every node but a source is in
// exactly one region: a kRegionBegin is in the region that it enters, and a kRegionEnd in the one
// that it leaves.
//
// A region depends on the regions whose values it reads, and on the region of the last effect
// before each of its nodes. Regions are kept in a topological order of these dependencies.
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
  std::vector<NodeId> nodes;    // In ascending order, as are the next two.
  std::vector<NodeId> inputs;   // The sources, and other regions' ends, that it reads.
  std::vector<NodeId> outputs;  // Its ends that other regions read, or that are results.
};

// A RegionSet points to its annotated function, which must outlive it.
class RegionSet {
 public:
  // A node that no annotation touches, such as a kRequire, gets `default_back_end`. Fails if one
  // region is annotated for two back ends, if a value enters or leaves a region without an
  // annotation, or if the regions form a cycle.
  static Result<RegionSet> Of(const Function& annotated, std::string_view default_back_end);

  const std::vector<Region>& regions() const { return regions_; }
  // Returns the position in regions() of the region that holds a node, or nothing for a source.
  std::optional<size_t> RegionOf(NodeId id) const { return region_of_[id]; }

  // Merges regions that have the same back end, unless another back end must run between them,
  // which would make a cycle. It takes about linear time.
  void Merge();

 private:
  explicit RegionSet(const Function& annotated) : function_(&annotated) {}

  // Moves the nodes of each region i into region numbers[i], and recomputes the borders.
  void Renumber(const std::vector<size_t>& numbers);
  void FindBorders();
  Result<std::vector<size_t>> TopologicalPositions() const;
  std::vector<size_t> Levels() const;

  const Function* function_;
  std::vector<Region> regions_;
  std::vector<std::optional<size_t>> region_of_;
  std::vector<std::set<size_t>> dependencies_;
};

}  // namespace granary
