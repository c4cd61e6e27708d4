// Decides which points of one kernel's space to measure next. It never proposes the same loops
// twice.
#pragma once

#include <cstdint>
#include <map>
#include <random>
#include <set>
#include <vector>

#include "compiler/schedule/space/search_space.h"
#include "compiler/tune/cost/features.h"
#include "ir/graph/canonical.h"

namespace granary {

enum class Strategy : uint8_t {
  // Evolution: the fastest points so far and some random ones are mutated for a few generations, of
  // which the cost model chooses the parents.
  kFromRule,
  kFromScratch,  // The same, without the rule's schedule among the first parents.
  kRandom,       // The baseline, which asks no cost model.
};

struct Candidate {
  Choices choices;
  Variant variant;
  Features features;
  StructuralHash loops;
};

class Search {
 public:
  Search(SearchSpace space, std::vector<bool> is_stored, FeatureContext context, Strategy strategy,
         uint32_t seed);

  // Makes a point the first of the next proposal, if it is in the space.
  void Suggest(const Choices& choices);
  // At most `count`. None if the space seems to be used up.
  Result<std::vector<Candidate>> Propose(size_t count, CostModel& model);
  void Observe(const Choices& choices, double speed) { speeds_[choices] = speed; }

 private:
  using Population = std::vector<std::pair<double, const Candidate*>>;  // With their scores.

  const Candidate& Describe(const SearchPoint& point);
  const Candidate& Sample();
  const Candidate& Mutate(const Choices& parent);
  std::vector<Choices> Fastest() const;
  Result<Population> Evolve(CostModel& model);
  size_t Below(size_t count) { return random_() % count; }

  SearchSpace space_;
  std::vector<bool> is_stored_;
  FeatureContext context_;
  Strategy strategy_;
  std::mt19937 random_;
  std::map<Choices, Candidate> described_;
  std::set<StructuralHash> proposed_;
  std::map<Choices, double> speeds_;
  std::optional<SearchPoint> suggested_;
};

}  // namespace granary
