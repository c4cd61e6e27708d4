#include "compiler/tune/search.h"

#include <cmath>

#include "compiler/schedule/space/search_space.h"
#include "compiler/tune/cost/boosted_trees.h"
#include "compiler/tune/measure/comparison.h"
#include "support/testing.h"

namespace granary {
namespace {

Search SearchOf(std::string_view shapes, Strategy strategy, uint32_t seed,
                const std::vector<std::vector<int64_t>>& calls = {{}}) {
  const std::string kernel = Format("func {{ {} %y = matmul %x, %w return %y }}", shapes);
  return {SpaceOf(kernel, Precision::kF32, Must(TargetNamed("x86-64-v4"))),
          {false, true},
          {.variables = calls.front(),
           .operations = 1e8,
           .bytes = 1e6,
           .vector_bytes = 64,
           .workers = 2},
          calls,
          strategy,
          seed};
}

constexpr std::string_view kLarge = R"(%x = parameter {dtype=f32, shape=[128, 768]}
                                       %w = parameter {dtype=f32, shape=[768, 512]})";

// Stands in for a machine, on which one point in thousands is the fastest.
double SpeedOf(const Choices& choices) {
  const Choices best{{"rows", 5}, {"columns", 64}, {"passes", 4}, {"parallel", 1}, {"prefetch", 1}};
  double distance = 0;
  for (const auto& [name, value] : choices) {
    if (const auto wanted = best.find(name.substr(name.find('.') + 1)); wanted != best.end())
      distance += std::abs(std::log((1.0 + value) / (1.0 + wanted->second)));
  }
  return 1 / (1 + distance);
}

double BestAfter(int rounds, Strategy strategy, uint32_t seed) {
  Search search = SearchOf(kLarge, strategy, seed);
  const auto model = MakeBoostedTrees();
  double best = 0;
  for (int round = 0; round < rounds; ++round) {
    std::vector<Measured> measured;
    for (const Candidate& candidate : Ok(search.Propose(8, *model))) {
      const double speed = SpeedOf(candidate.choices);
      search.Observe(candidate.choices, speed);
      measured.push_back({"", candidate.features, speed});
      best = std::max(best, speed);
    }
    if (strategy != Strategy::kRandom) Ok(model->Update(measured));
  }
  return best;
}

TEST(Search, BeatsRandomPointsWithAThirdOfTheTrials) {
  double evolved = 0;
  double random = 0;
  for (uint32_t seed = 0; seed < 3; ++seed) {
    evolved += BestAfter(10, Strategy::kFromScratch, seed);
    random += BestAfter(30, Strategy::kRandom, seed);
  }
  EXPECT_GT(evolved, random);
}

TEST(Search, ProposesEachPointOnceAndThenNothing) {
  Search search = SearchOf(R"(%x = parameter {dtype=f32, shape=[2, 8]}
                              %w = parameter {dtype=f32, shape=[8, 16]})",
                           Strategy::kFromRule, 1);
  const auto model = MakeRandomModel(1);
  std::set<StructuralHash> seen;
  for (auto some = Ok(search.Propose(8, *model)); !some.empty();
       some = Ok(search.Propose(8, *model))) {
    for (const Candidate& candidate : some) ASSERT_TRUE(seen.insert(candidate.loops).second);
  }
  EXPECT_GT(seen.size(), 8);
}

TEST(Search, StartsWithASuggestion) {
  const auto model = MakeRandomModel(1);
  const Choices choices = Ok(SearchOf(kLarge, Strategy::kRandom, 7).Propose(1, *model))[0].choices;
  Search search = SearchOf(kLarge, Strategy::kFromRule, 1);
  search.Suggest(choices);
  EXPECT_EQ(Ok(search.Propose(8, *model))[0].choices, choices);
}

TEST(ComparisonResult, RarelyTakesNoiseForAWin) {
  std::mt19937 random(1);
  std::lognormal_distribution noise(0.0, 0.1);
  const auto wins = [&](double speed) {
    int count = 0;
    for (int comparison = 0; comparison < 1000; ++comparison) {
      ComparisonResult result;
      for (int sample = 0; sample < 41; ++sample)
        result.samples.push_back({speed * noise(random), noise(random)});
      count += result.SpeedLowerBound() > 1;
    }
    return count;
  };
  EXPECT_LT(wins(1), 8);
  EXPECT_GT(wins(1.2), 950);
  EXPECT_EQ((ComparisonResult{{{2, 1}, {2, 1}}}.SpeedLowerBound()), 0);
}

TEST(Search, LeavesAVersionThatNoMeasuredCallRuns) {
  const auto varied = [](const std::vector<std::vector<int64_t>>& calls) {
    Search search = SearchOf(R"(%x = parameter {dtype=f32, shape=[n, 768]}
                                %w = parameter {dtype=f32, shape=[768, 512]})",
                             Strategy::kFromRule, 1, calls);
    std::map<std::string, std::set<int64_t>> values;
    for (const Candidate& candidate : Ok(search.Propose(64, *MakeBoostedTrees()))) {
      for (const auto& [name, value] : candidate.choices)
        values[name.substr(name.find('.') + 1)].insert(value);
    }
    return std::pair(values["streams"].size() > 1, values["row_block"].size() > 1);
  };
  EXPECT_EQ(varied({{1}}), std::pair(true, false));
  EXPECT_EQ(varied({{128}}), std::pair(false, true));
  EXPECT_EQ(varied({{1}, {128}}), std::pair(true, true));
}

}  // namespace
}  // namespace granary
