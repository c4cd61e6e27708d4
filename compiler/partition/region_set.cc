#include "compiler/partition/region_set.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <utility>

namespace granary {
namespace {

bool IsSource(const Node& node) { return ClassOf(node.op) == OpClass::kSource; }

// Whether regions read its value through a kRegionBegin.
bool IsOutside(const Node& node) { return IsSource(node) || node.op == Op::kRegionEnd; }

// Finds the connected components between the annotations, by union-find. Returns the first node of
// each node's component.
Result<std::vector<NodeId>> Connect(const Function& function) {
  std::vector<NodeId> first(function.nodes.size());
  std::ranges::iota(first, 0);
  const auto find = [&](NodeId id) {
    while (first[id] != id) id = first[id] = first[first[id]];
    return id;
  };
  for (NodeId id = 0; id < first.size(); ++id) {
    const bool begins = function[id].op == Op::kRegionBegin;
    for (const NodeId input : function[id].inputs) {
      if (IsOutside(function[input]) != begins)
        return Fail("%{} reads %{} across a border that is not annotated", id, input);
      const auto [into, from] = std::minmax({find(id), find(input)});
      if (!begins) first[from] = into;
    }
  }
  for (const NodeId result : function.results) {
    if (!IsOutside(function[result])) return Fail("the result %{} is inside a region", result);
  }
  for (NodeId id = 0; id < first.size(); ++id) first[id] = find(id);
  return first;
}

void SortDistinct(std::vector<NodeId>& ids) {
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
}

}  // namespace

Result<RegionSet> RegionSet::Of(const Function& annotated, std::string_view default_back_end) {
  const std::vector<NodeId> first = GRANARY_TRY(Connect(annotated));
  RegionSet set(annotated);
  set.region_of_.resize(first.size());
  for (NodeId id = 0; id < first.size(); ++id) {
    const Node& node = annotated[id];
    if (IsSource(node)) continue;
    if (first[id] == id) {
      set.region_of_[id] = set.regions_.size();
      set.regions_.emplace_back();
    }
    set.region_of_[id] = set.region_of_[first[id]];
    if (node.op != Op::kRegionBegin && node.op != Op::kRegionEnd) continue;
    std::string& back_end = set.regions_[*set.region_of_[id]].back_end;
    if (!back_end.empty() && back_end != node.attributes.name)
      return Fail("%{} is for {}, in a region for {}", id, node.attributes.name, back_end);
    back_end = node.attributes.name;
  }
  for (Region& region : set.regions_) {
    if (region.back_end.empty()) region.back_end = default_back_end;
  }
  set.FindBorders();
  set.Renumber(GRANARY_TRY(set.TopologicalPositions()));
  return set;
}

void RegionSet::FindBorders() {
  const Function& function = *function_;
  dependencies_.assign(regions_.size(), {});
  std::optional<size_t> last_effect;
  for (NodeId id = 0; id < function.nodes.size(); ++id) {
    if (!region_of_[id]) continue;
    const size_t own = *region_of_[id];
    const Node& node = function[id];
    regions_[own].nodes.push_back(id);
    // A field or a region's end computes nothing, so it need not wait for the last effect.
    const bool waits = node.op != Op::kField && node.op != Op::kRegionEnd;
    if (waits && last_effect.value_or(own) != own) dependencies_[own].insert(*last_effect);
    if (ClassOf(node.op) == OpClass::kEffect) last_effect = own;
    if (node.op != Op::kRegionBegin || region_of_[node.inputs[0]] == own) continue;

    regions_[own].inputs.push_back(node.inputs[0]);
    if (const std::optional<size_t> other = region_of_[node.inputs[0]]) {
      dependencies_[own].insert(*other);
      regions_[*other].outputs.push_back(node.inputs[0]);
    }
  }
  for (const NodeId result : function.results) {
    if (region_of_[result]) regions_[*region_of_[result]].outputs.push_back(result);
  }
  for (Region& region : regions_) {
    SortDistinct(region.inputs);
    SortDistinct(region.outputs);
  }
}

Result<std::vector<size_t>> RegionSet::TopologicalPositions() const {
  std::vector<std::vector<size_t>> users(regions_.size());
  std::vector<size_t> missing;
  std::set<size_t> ready;
  for (size_t region = 0; region < regions_.size(); ++region) {
    for (const size_t needed : dependencies_[region]) users[needed].push_back(region);
    if (missing.emplace_back(dependencies_[region].size()) == 0) ready.insert(region);
  }
  std::vector<size_t> positions(regions_.size());
  for (size_t position = 0; position < positions.size(); ++position) {
    if (ready.empty()) return Fail("the regions form a cycle");
    const size_t region = ready.extract(ready.begin()).value();
    positions[region] = position;
    for (const size_t user : users[region]) {
      if (--missing[user] == 0) ready.insert(user);
    }
  }
  return positions;
}

void RegionSet::Renumber(const std::vector<size_t>& numbers) {
  std::vector<Region> renumbered(numbers.empty() ? 0 : std::ranges::max(numbers) + 1);
  for (size_t region = 0; region < numbers.size(); ++region)
    renumbered[numbers[region]].back_end = regions_[region].back_end;
  for (std::optional<size_t>& region : region_of_) {
    if (region) region = numbers[*region];
  }
  regions_ = std::move(renumbered);
  FindBorders();
}

// A region's level is at least that of each dependency, and higher if their back ends differ. So a
// path between two regions of one level and back end stays among those, and they can be merged.
std::vector<size_t> RegionSet::Levels() const {
  const auto step = [&](size_t from, size_t into) -> size_t {
    return regions_[from].back_end == regions_[into].back_end ? 0 : 1;
  };
  std::vector<size_t> levels(regions_.size());
  for (size_t region = 0; region < levels.size(); ++region) {
    for (const size_t needed : dependencies_[region])
      levels[region] = std::max(levels[region], levels[needed] + step(needed, region));
  }

  // Then each region is delayed until its first user, with which it may fuse.
  constexpr size_t kUnused = std::numeric_limits<size_t>::max();
  std::vector<size_t> latest(levels.size(), kUnused);
  for (size_t region = levels.size(); region-- > 0;) {
    if (latest[region] != kUnused) levels[region] = latest[region];
    for (const size_t needed : dependencies_[region])
      latest[needed] = std::min(latest[needed], levels[region] - step(needed, region));
  }
  return levels;
}

void RegionSet::Merge() {
  const std::vector<size_t> levels = Levels();
  std::map<std::pair<size_t, std::string>, std::vector<size_t>> groups;
  for (size_t region = 0; region < levels.size(); ++region)
    groups[{levels[region], regions_[region].back_end}].push_back(region);
  std::vector<size_t> numbers(levels.size());
  for (size_t number = 0; const auto& [key, members] : groups) {
    for (const size_t region : members) numbers[region] = number;
    ++number;
  }
  Renumber(numbers);
}

}  // namespace granary
