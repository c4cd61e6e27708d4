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
constexpr int64_t kTargets = 3;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Random tables, in which trees share nodes. The leaves come first, and each has two rows of votes,
// of which it uses up to two.
class TreeWalk : public testing::TestWithParam<int> {
 protected:
  TreeWalk() {
    const uint32_t count = 2 << Below(5);
    const uint32_t leaves = 1 + Below(count / 2);
    const auto link_to = [&](uint32_t node) -> uint32_t {
      return node < leaves ? node + kLeafFlag : node;
    };
    std::vector<uint32_t> depths(count);
    for (uint32_t leaf = 0; leaf < leaves; ++leaf) {
      const uint32_t used = Below(3);
      nodes_.insert(nodes_.end(), {2 * leaf, link_to(leaf), link_to(leaf)});
      votes_.insert(votes_.end(), {1 + Below(kTargets - 1), used, 1 + Below(kTargets - 1), used});
    }
    for (uint32_t node = leaves; node < count; ++node) {
      const uint32_t first = Below(node);
      const uint32_t second = Below(node);
      nodes_.insert(nodes_.end(), {Below(2 * kFeatures), link_to(first), link_to(second)});
      depths[node] = std::max(depths[first], depths[second]) + 1;
    }
    for (uint32_t trees = 1 + Below(30); trees > 0; --trees) {
      const uint32_t root = Below(count);
      trees_.insert(trees_.end(), {link_to(root), depths[root]});
    }
    numbers_ = SmallNumbers(count);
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
                             table(nodes_, kNodeColumns),
                             TensorData::Of(DType::kF64, {std::ssize(numbers_)}, numbers_),
                             table(votes_, kVoteColumns),
                             TensorData::Of(DType::kF64, {std::ssize(weights_)}, weights_)};
    return Evaluate({.op = op, .attributes = {.shape = {rows_, kTargets}}}, inputs);
  }

  size_t LeafOf(int64_t row, size_t link) const {
    while (link < kLeafFlag) {
      const uint32_t* node = &nodes_[link * kNodeColumns];
      const double x = x_[row * kFeatures + node[0] / 2];
      link = (node[0] % 2 == 0 ? x : -x) <= numbers_[link] ? node[2] : node[1];
    }
    return link - kLeafFlag;
  }

  void ExpectScores(Op op, double identity, double (*combine)(double, double)) const {
    std::vector<double> expected(rows_ * kTargets, identity);
    for (int64_t row = 0; row < rows_; ++row) {
      for (size_t tree = 0; tree < trees_.size(); tree += kTreeColumns) {
        const size_t leaf = LeafOf(row, trees_[tree]);
        expected[row * kTargets] = combine(expected[row * kTargets], numbers_[leaf]);
        const size_t first = nodes_[leaf * kNodeColumns];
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
  const int64_t rows_ = 1 + Below(20);
  std::vector<double> x_;
  std::vector<uint32_t> trees_;
  std::vector<uint32_t> nodes_;
  std::vector<double> numbers_;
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
  for (std::vector<uint32_t>* table : {&trees_, &nodes_, &votes_}) {
    for (uint32_t& number : *table) {
      if (Below(3) == 0) number = Below(2) == 0 ? Below(60) : random_();
    }
  }
  EXPECT_EQ(Ok(Scores(Op::kTreeSum)).ElementCount(), rows_ * kTargets);
}

INSTANTIATE_TEST_SUITE_P(Seeds, TreeWalk, testing::Range(0, 12));

}  // namespace
}  // namespace granary
