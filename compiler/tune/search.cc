#include "compiler/tune/search.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "ir/loops/text.h"

namespace granary {
namespace {

constexpr size_t kFirstParents = 4;   // They are the fastest points so far.
constexpr size_t kRandomPoints = 24;  // These join the first generation.
constexpr size_t kChildren = 28;
constexpr size_t kParents = 6;
constexpr int kGenerations = 3;
constexpr size_t kRandomAttempts = 64;
constexpr size_t kMaxDescribed = 4096;

}  // namespace

Search::Search(SearchSpace space, std::vector<bool> is_stored, FeatureContext context,
               std::vector<std::vector<int64_t>> calls, Strategy strategy, uint32_t seed)
    : space_(std::move(space)),
      is_stored_(std::move(is_stored)),
      context_(std::move(context)),
      calls_(std::move(calls)),
      strategy_(strategy),
      random_(seed) {
  if (strategy_ != Strategy::kFromRule) return;
  const Candidate& rule = Describe(space_.ByRule());
  proposed_.insert(rule.loops);
  Observe(rule.choices, 1);
}

void Search::Suggest(const Choices& choices) {
  if (Result<SearchPoint> point = space_.At(choices)) suggested_ = *std::move(point);
}

const Candidate& Search::Describe(const SearchPoint& point) {
  const auto [entry, is_new] = described_.try_emplace(point.choices);
  if (is_new) {
    const Variant variant = point.VariantFor(is_stored_);
    const LoopKernel loops = Must(space_.LoopsAt(point, variant));
    entry->second = {point.choices, variant, FeaturesOf(loops, context_),
                     StructuralHash::Of(Print(loops))};
  }
  return entry->second;
}

bool Search::IsMeasured(const Knob& knob) const {
  return std::ranges::any_of(calls_, [&](const auto& call) { return space_.Affects(knob, call); });
}

int64_t Search::RandomOption(const Knob& knob) {
  return IsMeasured(knob) ? knob.options[Below(knob.options.size())] : knob.by_rule;
}

const Candidate& Search::RandomPoint() {
  return Describe(space_.Walk([&](const Knob& knob) { return RandomOption(knob); }));
}

// Changes one or two knobs, each to an adjacent option or to a random one. The other knobs take the
// option nearest to the parent's.
const Candidate& Search::Mutate(const Choices& parent) {
  std::set<std::string> mutated;
  for (size_t left = Below(3) == 0 ? 2 : 1; left > 0 && !parent.empty(); --left)
    mutated.insert(std::next(parent.begin(), Below(parent.size()))->first);
  return Describe(space_.Walk([&](const Knob& knob) {
    const size_t count = knob.options.size();
    if (!parent.contains(knob.name)) return RandomOption(knob);
    const int64_t inherited = knob.Nearest(parent.at(knob.name));
    if (!mutated.contains(knob.name) || !IsMeasured(knob)) return inherited;
    const size_t at = std::ranges::find(knob.options, inherited) - knob.options.begin();
    const size_t steps = Below(2) == 0 ? 1 + Below(count - 1) : Below(2) == 0 ? 1 : count - 1;
    return knob.options[(at + steps) % count];
  }));
}

std::vector<Choices> Search::Fastest() const {
  std::vector<std::pair<double, const Choices*>> ranked;
  for (const auto& [choices, speed] : speeds_) ranked.emplace_back(speed, &choices);
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& each) { return each.first; });
  std::vector<Choices> fastest;
  for (const auto& [speed, choices] : std::views::take(ranked, kFirstParents))
    fastest.push_back(*choices);
  return fastest;
}

// Returns the new candidates of all generations, with the highest score first.
Result<Search::Population> Search::Evolve(CostModel& model) {
  Population population;
  std::set<StructuralHash> seen;
  std::vector<Choices> parents = Fastest();
  for (int generation = 0; generation < kGenerations; ++generation) {
    std::vector<const Candidate*> children;
    std::vector<Features> features;
    const auto add = [&](const Candidate& child) {
      if (proposed_.contains(child.loops) || !seen.insert(child.loops).second) return;
      children.push_back(&child);
      features.push_back(child.features);
    };
    for (size_t i = 0; i < kChildren && !parents.empty(); ++i)
      add(Mutate(parents[std::min(Below(parents.size()), Below(parents.size()))]));
    for (size_t i = 0; i < kRandomPoints && generation == 0; ++i) add(RandomPoint());
    if (children.empty()) break;

    const std::vector<double> scores = GRANARY_TRY(model.Predict(features));
    for (size_t i = 0; i < children.size(); ++i) population.emplace_back(scores[i], children[i]);
    std::ranges::stable_sort(population, std::greater(), &Population::value_type::first);
    parents.clear();
    for (const auto& [score, parent] : std::views::take(population, kParents))
      parents.push_back(parent->choices);
  }
  return population;
}

Result<std::vector<Candidate>> Search::Propose(size_t count, CostModel& model) {
  if (described_.size() > kMaxDescribed) described_.clear();
  std::vector<Candidate> proposal;
  const auto offer = [&](const Candidate& candidate) {
    if (proposal.size() < count && proposed_.insert(candidate.loops).second)
      proposal.push_back(candidate);
  };
  if (const auto point = std::exchange(suggested_, std::nullopt)) offer(Describe(*point));
  if (strategy_ != Strategy::kRandom) {
    // A few mutations of the fastest point bypass the cost model, in case it is wrong.
    for (size_t i = 0; i < count / 4 && !speeds_.empty(); ++i) offer(Mutate(Fastest().front()));
    for (const auto& [score, candidate] : GRANARY_TRY(Evolve(model))) offer(*candidate);
  }
  for (size_t i = 0; i < kRandomAttempts && proposal.size() < count; ++i) offer(RandomPoint());
  return proposal;
}

}  // namespace granary
