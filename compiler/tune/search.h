// Chooses which points of one kernel's search space to measure next. It never proposes the same
// loops twice, even if different choices lead to them.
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
  // An evolutionary search. The fastest points so far are mutated and joined by random ones, and
  // the cost model selects the parents of each later generation.
  kFromRule,
  kFromScratch,  // The same, but the rule's schedule is not among the first parents.
  kRandom,       // Uniform sampling, which ignores the cost model.
};

// A point of the search space, with what is known about it before it is compiled.
struct Candidate {
  Choices choices;
  Variant variant;
  Features features;
  StructuralHash loops;
};

class Search {
 public:
  // `calls` has the values of the kernel's variables in each call that is measured. The search
  // never changes a knob that affects none of them, since no measurement would show the harm.
  Search(SearchSpace space, std::vector<bool> is_stored, FeatureContext context,
         std::vector<std::vector<int64_t>> calls, Strategy strategy, uint32_t seed);

  // Puts a point first in the next proposal. Does nothing if it is not in the space.
  void Suggest(const Choices& choices);
  // Returns at most `count` new candidates, and none if the space appears to be exhausted. Fails
  // only if the cost model does.
  Result<std::vector<Candidate>> Propose(size_t count, CostModel& model);
  // Reports a candidate's measured speed, which is 0 if it was dropped.
  void Observe(const Choices& choices, double speed) { speeds_[choices] = speed; }

 private:
  using Population = std::vector<std::pair<double, const Candidate*>>;  // Score and candidate.

  const Candidate& Describe(const SearchPoint& point);
  const Candidate& RandomPoint();
  const Candidate& Mutate(const Choices& parent);
  std::vector<Choices> Fastest() const;
  Result<Population> Evolve(CostModel& model);
  bool IsMeasured(const Knob& knob) const;
  int64_t RandomOption(const Knob& knob);
  size_t Below(size_t count) { return random_() % count; }

  SearchSpace space_;
  std::vector<bool> is_stored_;
  FeatureContext context_;
  std::vector<std::vector<int64_t>> calls_;
  Strategy strategy_;
  std::mt19937 random_;
  std::map<Choices, Candidate> described_;
  std::set<StructuralHash> proposed_;
  std::map<Choices, double> speeds_;
  std::optional<SearchPoint> suggested_;
};

}  // namespace granary
