#include "compiler/onnx/ml/forest.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <ranges>
#include <span>
#include <utility>

#include "compiler/onnx/ml/tables.h"
#include "ir/graph/tree_ensemble.h"

namespace granary::onnx_import {
namespace {

using namespace tree_ensemble;
using Link = Forest::Link;

// Features, targets, splits and votes are each limited to this, so that a link fits in a u32.
constexpr int64_t kMaxCount = std::numeric_limits<int32_t>::max();

Status CheckIndex(std::string_view what, int64_t index, int64_t count) {
  if (index >= 0 && index < count) return {};
  return Fail("a tree refers to {} {}, which is not in [0, {})", what, index, count);
}

Status CheckIndices(const Forest& forest, int64_t features) {
  const auto check = [&](Link link) {
    return link.is_leaf ? CheckIndex("leaf", link.index, std::ssize(forest.leaves))
                        : CheckIndex("node", link.index, std::ssize(forest.branches));
  };
  for (const Link root : forest.roots) GRANARY_TRY(check(root));
  for (const Forest::Branch& branch : forest.branches) {
    GRANARY_TRY(CheckIndex("feature", branch.feature, features));
    GRANARY_TRY(check(branch.if_true));
    GRANARY_TRY(check(branch.if_false));
  }
  for (const Forest::Vote& vote : std::views::join(forest.leaves))
    GRANARY_TRY(CheckIndex("target", vote.target, forest.targets));
  return {};
}

// Returns whether a branch is true of a feature with this outcome. A set counts as empty.
bool IsTrue(const Forest::Branch& branch, Outcome outcome) {
  using enum Comparison;
  const Comparison test = branch.comparison;
  if (outcome == Outcome::kMissing && branch.is_true_if_missing) return true;
  if (outcome == Outcome::kMissing || std::isnan(branch.threshold)) return test == kNotEqual;
  if (outcome == Outcome::kBelow) return test == kLessEqual || test == kLess || test == kNotEqual;
  if (outcome == Outcome::kEqual)
    return test == kLessEqual || test == kGreaterEqual || test == kEqual;
  return test == kGreaterEqual || test == kGreater || test == kNotEqual;
}

// Turns the branches that a root can reach into splits, in post-order. Each branch is visited once
// however many parents it has, and without recursion, since a tree may be one long chain.
class Splitter {
 public:
  // A leaf, or an element of `splits`, with the largest number of splits on a path down from it.
  struct Subtree {
    Link link;
    int64_t depth;
  };

  struct Split {
    int64_t feature;
    double threshold;
    std::array<Link, kOutcomes> links;
  };

  explicit Splitter(const Forest& forest)
      : branches_(forest.branches), states_(branches_.size()), subtrees_(branches_.size()) {}

  Result<Subtree> Add(Link root) {
    for (std::vector<Link> pending{root}; !pending.empty();) {
      const auto [is_leaf, index] = pending.back();
      if (is_leaf || states_[index] == State::kDone) {
        pending.pop_back();
      } else if (states_[index] == State::kOnPath) {
        subtrees_[index] = AddBranch(branches_[index]);
        states_[index] = State::kDone;
      } else {
        states_[index] = State::kOnPath;
        for (const Link child : {branches_[index].if_true, branches_[index].if_false}) {
          if (!child.is_leaf && states_[child.index] == State::kOnPath)
            return Fail("a tree has a cycle");
          pending.push_back(child);
        }
      }
    }
    return SubtreeAt(root);
  }

  std::vector<Split> splits;

 private:
  enum class State : uint8_t { kUnseen, kOnPath, kDone };

  Subtree SubtreeAt(Link link) const {
    return link.is_leaf ? Subtree{link, 0} : subtrees_[link.index];
  }

  // `child` returns the subtree for each outcome.
  Subtree AddSplit(int64_t feature, double threshold, const auto& child) {
    Split split{feature, threshold};
    int64_t depth = 0;
    for (int64_t outcome = 0; outcome < kOutcomes; ++outcome) {
      const Subtree below = child(static_cast<Outcome>(outcome));
      split.links[outcome] = below.link;
      depth = std::max(depth, below.depth);
    }
    splits.push_back(split);
    return {{false, std::ssize(splits) - 1}, depth + 1};
  }

  Subtree AddBranch(const Forest::Branch& branch) {
    if (!branch.members.empty()) {
      std::vector<double> members = branch.members;
      std::ranges::sort(members);
      return AddSearch(branch, members);
    }
    // Any number will do for a threshold of NaN, which would make every feature look missing.
    const double threshold = std::isnan(branch.threshold) ? 0 : branch.threshold;
    return AddSplit(branch.feature, threshold, [&](Outcome outcome) {
      return SubtreeAt(IsTrue(branch, outcome) ? branch.if_true : branch.if_false);
    });
  }

  // Adds a binary search of some of the branch's members, which are sorted.
  Subtree AddSearch(const Forest::Branch& branch, std::span<const double> members) {
    if (members.empty()) return SubtreeAt(branch.if_false);
    const size_t middle = members.size() / 2;
    return AddSplit(branch.feature, members[middle], [&](Outcome outcome) -> Subtree {
      if (outcome == Outcome::kBelow) return AddSearch(branch, members.first(middle));
      if (outcome == Outcome::kAbove) return AddSearch(branch, members.subspan(middle + 1));
      const bool is_true = outcome == Outcome::kEqual || IsTrue(branch, outcome);
      return SubtreeAt(is_true ? branch.if_true : branch.if_false);
    });
  }

  const std::vector<Forest::Branch>& branches_;
  std::vector<State> states_;
  std::vector<Subtree> subtrees_;
};

struct Tables {
  std::vector<uint32_t> trees;
  std::vector<uint32_t> splits;
  std::vector<double> thresholds;
  std::vector<uint32_t> votes;
  std::vector<double> weights;
};

void AppendRow(std::vector<uint32_t>& table, std::initializer_list<int64_t> row) {
  for (const int64_t number : row) table.push_back(static_cast<uint32_t>(number));
}

Result<Tables> LayOut(const Forest& forest) {
  Tables tables;
  Ints first_votes;
  for (const std::vector<Forest::Vote>& leaf : forest.leaves) {
    first_votes.push_back(std::ssize(tables.weights));
    // A leaf without votes still needs a row, to say so.
    for (const auto& [target, weight] : leaf.empty() ? std::vector<Forest::Vote>(1) : leaf) {
      AppendRow(tables.votes, {target, std::ssize(leaf)});
      tables.weights.push_back(weight);
    }
  }

  // Reversing the post-order makes links lead forward. The trees are added last to first, so that
  // they end up in the order in which they are walked.
  Splitter splitter(forest);
  std::vector<Splitter::Subtree> trees;
  for (const Link root : std::views::reverse(forest.roots))
    trees.push_back(GRANARY_TRY(splitter.Add(root)));
  const int64_t sentinel = std::ssize(splitter.splits);
  if (std::max(sentinel, std::ssize(tables.weights)) > kMaxCount)
    return Fail("more than {} splits or votes are not supported", kMaxCount);
  const auto number = [&](Link link) {
    return link.is_leaf ? sentinel + 1 + first_votes[link.index] : sentinel - 1 - link.index;
  };
  for (const auto& [root, depth] : std::views::reverse(trees))
    AppendRow(tables.trees, {number(root), depth});
  for (const auto& [feature, threshold, links] : std::views::reverse(splitter.splits)) {
    AppendRow(tables.splits, {feature});
    for (const Link link : links) AppendRow(tables.splits, {number(link)});
    tables.thresholds.push_back(threshold);
  }
  tables.splits.resize(tables.splits.size() + kSplitColumns);
  tables.thresholds.push_back(0);
  return tables;
}

// Returns a variable that is bound to `length` at run time. The number itself is a weight.
Result<Expr> HiddenLength(GraphBuilder& builder, std::string_view name, int64_t length) {
  Expr variable = builder.NewVariable(name);
  GRANARY_TRY(builder.Bind(variable, GRANARY_TRY(ScalarWeight(builder, length))));
  return variable;
}

Result<Value> Walk(Op op, const Value& x, const Tables& tables, int64_t targets) {
  GraphBuilder& builder = *x.builder;
  const Expr splits = GRANARY_TRY(HiddenLength(builder, "splits", std::ssize(tables.thresholds)));
  const Expr votes = GRANARY_TRY(HiddenLength(builder, "votes", std::ssize(tables.weights)));
  const int64_t trees = std::ssize(tables.trees) / kTreeColumns;
  return Apply(op,
               {x, Reshape(Weight(builder, tables.trees), {trees, kTreeColumns}),
                Reshape(Weight(builder, tables.splits), {splits, kSplitColumns}),
                Reshape(Cast(Weight(builder, tables.thresholds), x.dtype), {splits}),
                Reshape(Weight(builder, tables.votes), {votes, kVoteColumns}),
                Reshape(Cast(Weight(builder, tables.weights), x.dtype), {votes})},
               {.shape = {x.shape[0], targets}});
}

}  // namespace

Result<Value> Scores(const Forest& forest, const Value& x, Aggregate aggregate) {
  if (forest.roots.empty()) return Fail("an ensemble without trees is not supported");
  if (forest.targets < 1 || forest.targets > kMaxCount)
    return Fail("{} targets are not supported, only 1 to {}", forest.targets, kMaxCount);
  const Expr& features = x.shape[1];
  GRANARY_TRY(CheckIndices(forest, std::min(features.AsInteger().value_or(kMaxCount), kMaxCount)));
  if (!forest.branches.empty()) {
    const auto last = std::ranges::max_element(forest.branches, {}, &Forest::Branch::feature);
    GRANARY_TRY(x.builder->Require(Less(last->feature, features)));
  }
  const Tables tables = GRANARY_TRY(LayOut(forest));

  if (aggregate == Aggregate::kSum || aggregate == Aggregate::kAverage) {
    const Result<Value> sums = Walk(Op::kTreeSum, x, tables, forest.targets);
    return aggregate == Aggregate::kSum ? sums : sums / static_cast<double>(forest.roots.size());
  }
  // An infinity is how the primitive shows that a target got no vote.
  if (std::ranges::any_of(tables.weights, [](double weight) { return std::isinf(weight); }))
    return Fail("the minimum or maximum of infinite weights is not supported");
  const Op op = aggregate == Aggregate::kMin ? Op::kTreeMin : Op::kTreeMax;
  const Result<Value> extremes = Walk(op, x, tables, forest.targets);
  const Result<Value> has_no_vote =
      Apply(Op::kEqual, {Apply(Op::kAbs, {extremes}), std::numeric_limits<double>::infinity()});
  return Apply(Op::kSelect, {has_no_vote, 0.0, extremes});
}

}  // namespace granary::onnx_import
