// The walk of decision trees, against a direct one, on seeded tables.

#include "ir/graph/tree_ensemble.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "compiler/lower/evaluate.h"
#include "support/testing.h"

namespace granary {
namespace {

using namespace tree_ensemble;

constexpr int64_t kFeatures = 3;
constexpr int64_t kTargets = 2;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Random tables, in which trees share nodes. Each leaf has two rows of votes, and uses up to two.
class TreeWalk : public testing::TestWithParam<int> {
 protected:
  TreeWalk() {
    const uint32_t split_count = 1 + Below(30);
    const uint32_t leaves = 1 + Below(9);
    std::vector<uint32_t> depths(split_count + 2 * leaves);
    const auto link_from = [&](uint32_t first) {
      const uint32_t link = first + Below(split_count - first + 2);
      return link + 1 < split_count ? link : split_count + 2 * Below(leaves);
    };
    splits_.resize(split_count * kSplitColumns);
    for (uint32_t split = split_count - 1; split-- > 0;) {
      splits_[split * kSplitColumns] = Below(kFeatures);
      for (int64_t column = 1; column < kSplitColumns; ++column) {
        const uint32_t link = splits_[split * kSplitColumns + column] = link_from(split + 1);
        depths[split] = std::max(depths[split], depths[link] + 1);
      }
    }
    for (uint32_t count = 1 + Below(20); count > 0; --count) {
      const uint32_t root = link_from(0);
      trees_.insert(trees_.end(), {root, depths[root]});
    }
    for (uint32_t leaf = 0; leaf < leaves; ++leaf) {
      const uint32_t count = Below(3);
      votes_.insert(votes_.end(), {Below(kTargets), count, Below(kTargets), count});
    }
    thresholds_ = SmallNumbers(split_count);
    weights_ = SmallNumbers(2 * int64_t{leaves});
    x_ = SmallNumbers(rows_ * kFeatures);
    std::ranges::replace(x_, 2.0, std::nan(""));
  }

  uint32_t Below(int64_t count) { return random_() % count; }

  std::vector<double> SmallNumbers(int64_t count) {
    std::vector<double> numbers(count);
    for (double& number : numbers) number = Below(5) - 2.0;
    return numbers;
  }

  Result<TensorData> Scores(Op op) const {
    const auto table = [](const std::vector<uint32_t>& numbers, int64_t columns) {
      return TensorData::Of(DType::kU32, {std::ssize(numbers) / columns, columns}, numbers);
    };
    const std::vector inputs{TensorData::Of(DType::kF64, {rows_, kFeatures}, x_),
                             table(trees_, kTreeColumns),
                             table(splits_, kSplitColumns),
                             TensorData::Of(DType::kF64, {std::ssize(thresholds_)}, thresholds_),
                             table(votes_, kVoteColumns),
                             TensorData::Of(DType::kF64, {std::ssize(weights_)}, weights_)};
    return Evaluate({.op = op, .attributes = {.shape = {rows_, kTargets}}}, inputs);
  }

  size_t FirstVote(int64_t row, size_t link) const {
    while (link < thresholds_.size()) {
      const double x = x_[row * kFeatures + splits_[link * kSplitColumns]];
      const Outcome outcome = std::isnan(x)            ? Outcome::kMissing
                              : x < thresholds_[link]  ? Outcome::kBelow
                              : x == thresholds_[link] ? Outcome::kEqual
                                                       : Outcome::kAbove;
      link = splits_[link * kSplitColumns + 1 + std::to_underlying(outcome)];
    }
    return link - thresholds_.size();
  }

  void ExpectScores(Op op, double identity, double (*combine)(double, double)) const {
    std::vector<double> expected(rows_ * kTargets, identity);
    for (int64_t row = 0; row < rows_; ++row) {
      for (size_t tree = 0; tree < trees_.size(); tree += kTreeColumns) {
        const size_t first = FirstVote(row, trees_[tree]);
        for (size_t vote = first; vote < first + votes_[first * kVoteColumns + 1]; ++vote) {
          double& score = expected[row * kTargets + votes_[vote * kVoteColumns]];
          score = combine(score, weights_[vote]);
        }
      }
    }
    const TensorData result = Ok(Scores(op));
    std::vector<double> actual(result.ElementCount());
    std::memcpy(actual.data(), result.bytes.view.data(), result.bytes.view.size());
    EXPECT_EQ(actual, expected) << Name(op);
  }

  std::mt19937 random_ = std::mt19937(GetParam());
  const int64_t rows_ = 1 + Below(70);
  std::vector<double> x_;
  std::vector<uint32_t> trees_;
  std::vector<uint32_t> splits_;
  std::vector<double> thresholds_;
  std::vector<uint32_t> votes_;
  std::vector<double> weights_;
};

TEST_P(TreeWalk, CombinesTheVotesOfTheLeavesReached) {
  ExpectScores(Op::kTreeSum, 0, [](double a, double b) { return a + b; });
  ExpectScores(Op::kTreeMin, kInfinity, [](double a, double b) { return std::min(a, b); });
  ExpectScores(Op::kTreeMax, -kInfinity, [](double a, double b) { return std::max(a, b); });
}

// The tables come from the weights file. The interpreter fails at an access out of bounds.
TEST_P(TreeWalk, DamagedTablesStayInBounds) {
  for (std::vector<uint32_t>* table : {&trees_, &splits_, &votes_}) {
    for (uint32_t& number : *table) {
      if (Below(3) == 0) number = Below(2) == 0 ? Below(60) : random_();
    }
  }
  EXPECT_EQ(Ok(Scores(Op::kTreeSum)).ElementCount(), rows_ * kTargets);
}

INSTANTIATE_TEST_SUITE_P(Seeds, TreeWalk, testing::Range(0, 12));

}  // namespace
}  // namespace granary
