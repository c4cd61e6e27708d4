#include "compiler/onnx/ml/forest.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>
#include <ranges>
#include <span>
#include <utility>

#include "compiler/onnx/ml/tables.h"
#include "ir/graph/tree_ensemble.h"

namespace granary::onnx_import {
namespace {

using namespace tree_ensemble;
using Link = Forest::Link;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Features, targets, nodes and votes are each limited to this, so that the tables can be u32.
constexpr int64_t kMaxCount = kLeafFlag;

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

struct Tables {
  std::vector<uint32_t> trees;
  std::vector<uint32_t> nodes;
  std::vector<double> numbers;
  // The leaves that have no votes here share the first row.
  std::vector<uint32_t> votes{0, 0};
  std::vector<double> weights{0};
};

void AppendRow(std::vector<uint32_t>& table, std::initializer_list<int64_t> row) {
  for (const int64_t number : row) table.push_back(static_cast<uint32_t>(number));
}

// Writes what the roots can reach into the tables of the primitive `op`, in post-order. Each node
// is visited once however many parents it has, and without recursion, since a tree may be one long
// chain.
class TableWriter {
 public:
  TableWriter(const Forest& forest, Op op, DType dtype)
      : forest_(forest),
        op_(op),
        dtype_(dtype),
        branches_(forest.branches.size()),
        leaves_(forest.leaves.size()),
        is_entered_(forest.branches.size()) {}

  Result<Tables> Run() && {
    for (const Link root : forest_.roots) {
      GRANARY_TRY(AddTree(root));
      AppendRow(tables_.trees, {Written(root)->link, Written(root)->depth});
    }
    if (std::max(std::ssize(tables_.numbers), std::ssize(tables_.weights)) > kMaxCount)
      return Fail("more than {} nodes or votes are not supported", kMaxCount);
    tables_.numbers.resize(std::bit_ceil(tables_.numbers.size()));
    tables_.nodes.resize(tables_.numbers.size() * kNodeColumns);
    return std::move(tables_);
  }

 private:
  struct Subtree {
    int64_t link;
    int64_t depth;
  };

  std::optional<Subtree>& Written(Link link) {
    return (link.is_leaf ? leaves_ : branches_)[link.index];
  }

  Status AddTree(Link root) {
    for (std::vector<Link> pending{root}; !pending.empty();) {
      const Link link = pending.back();
      if (Written(link)) {
        pending.pop_back();
      } else if (link.is_leaf) {
        Written(link) = AddLeaf(forest_.leaves[link.index]);
      } else if (const Forest::Branch& branch = forest_.branches[link.index];
                 is_entered_[link.index]) {
        Written(link) = AddBranch(branch, *Written(branch.if_true), *Written(branch.if_false));
      } else {
        is_entered_[link.index] = true;
        for (const Link child : {branch.if_true, branch.if_false}) {
          if (!child.is_leaf && is_entered_[child.index] && !Written(child))
            return Fail("a tree has a cycle");
          pending.push_back(child);
        }
      }
    }
    return {};
  }

  Subtree AddLeaf(const std::vector<Forest::Vote>& votes) {
    const int64_t others = std::ssize(votes) - std::ranges::count(votes, 0, &Forest::Vote::target);
    const int64_t link = std::ssize(tables_.numbers) + kLeafFlag;
    AppendRow(tables_.nodes, {others == 0 ? 0 : std::ssize(tables_.weights), link, link});
    double first = op_ == Op::kTreeSum ? 0 : op_ == Op::kTreeMin ? kInfinity : -kInfinity;
    for (const auto& [target, weight] : votes) {
      if (target != 0) {
        AppendRow(tables_.votes, {target, others});
        tables_.weights.push_back(weight);
      } else if (op_ == Op::kTreeSum) {
        first += weight;
      } else {
        first = op_ == Op::kTreeMin ? std::min(weight, first) : std::max(weight, first);
      }
    }
    tables_.numbers.push_back(first);
    return {link, 0};
  }

  // These two add the test `operand` <= `bound`, and `operand` < `bound`. Both are false of NaN.
  Subtree IfAtMost(int64_t operand, double bound, Subtree then, Subtree otherwise) {
    AppendRow(tables_.nodes, {operand, otherwise.link, then.link});
    tables_.numbers.push_back(bound);
    return {std::ssize(tables_.numbers) - 1, std::max(then.depth, otherwise.depth) + 1};
  }

  Subtree IfBelow(int64_t operand, double bound, Subtree then, Subtree otherwise) {
    if (bound == -kInfinity) return otherwise;
    const double previous = dtype_ == DType::kF64
                                ? std::nextafter(bound, -kInfinity)
                                : std::nextafterf(static_cast<float>(bound), -HUGE_VALF);
    return IfAtMost(operand, previous, then, otherwise);
  }

  // Adds a binary search of `members`, which are sorted. NaN is not among them.
  Subtree IfAmong(int64_t x, std::span<const double> members, Subtree then, Subtree otherwise) {
    if (members.empty()) return otherwise;
    if (members.size() == 1)
      return IfAtMost(x, members[0], IfAtMost(x + 1, -members[0], then, otherwise), otherwise);
    const size_t half = members.size() / 2;
    const Subtree low = IfAmong(x, members.first(half), then, otherwise);
    const Subtree high = IfAmong(x, members.subspan(half), then, otherwise);
    return IfAtMost(x, members[half - 1], low, high);
  }

  Subtree AddBranch(const Forest::Branch& branch, Subtree yes, Subtree no) {
    using enum Comparison;
    const Comparison test = branch.comparison;
    const int64_t x = 2 * branch.feature;  // The next operand is its negation.
    const bool has_threshold = test != kMember && !std::isnan(branch.threshold);
    if (!has_threshold || test == kEqual || test == kNotEqual) {
      std::vector<double> members = has_threshold ? std::vector{branch.threshold} : branch.members;
      std::ranges::sort(members);
      if (test == kNotEqual) return IfAmong(x, members, no, yes);
      const Subtree search = IfAmong(x, members, yes, no);
      return branch.is_true_if_missing ? IfAtMost(x, kInfinity, search, yes) : search;
    }
    // NaN fails every split, so a test that it must pass is written as the opposite test.
    const bool is_opposite = branch.is_true_if_missing;
    if (is_opposite) std::swap(yes, no);
    const bool looks_down = (test == kLessEqual || test == kLess) != is_opposite;
    const bool is_strict = (test == kLess || test == kGreater) != is_opposite;
    const int64_t operand = looks_down ? x : x + 1;
    const double bound = looks_down ? branch.threshold : -branch.threshold;
    return is_strict ? IfBelow(operand, bound, yes, no) : IfAtMost(operand, bound, yes, no);
  }

  const Forest& forest_;
  Op op_;
  DType dtype_;
  Tables tables_;
  std::vector<std::optional<Subtree>> branches_;
  std::vector<std::optional<Subtree>> leaves_;
  std::vector<bool> is_entered_;
};

// Returns a variable that is bound to `length` at run time. The number itself is a weight.
Result<Expr> HiddenLength(GraphBuilder& builder, std::string_view name, int64_t length) {
  Expr variable = builder.NewVariable(name);
  GRANARY_TRY(builder.Bind(variable, GRANARY_TRY(ScalarWeight(builder, length))));
  return variable;
}

Result<Value> Walk(Op op, const Value& x, const Forest& forest) {
  GraphBuilder& builder = *x.builder;
  const Tables tables = GRANARY_TRY(TableWriter(forest, op, x.dtype).Run());
  const Expr nodes = GRANARY_TRY(HiddenLength(builder, "nodes", std::ssize(tables.numbers)));
  const Expr votes = GRANARY_TRY(HiddenLength(builder, "votes", std::ssize(tables.weights)));
  const int64_t trees = std::ssize(tables.trees) / kTreeColumns;
  return Apply(op,
               {x, Reshape(Weight(builder, tables.trees), {trees, kTreeColumns}),
                Reshape(Weight(builder, tables.nodes), {nodes, kNodeColumns}),
                Reshape(Cast(Weight(builder, tables.numbers), x.dtype), {nodes}),
                Reshape(Weight(builder, tables.votes), {votes, kVoteColumns}),
                Reshape(Cast(Weight(builder, tables.weights), x.dtype), {votes})},
               {.shape = {x.shape[0], forest.targets}});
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

  if (aggregate == Aggregate::kSum || aggregate == Aggregate::kAverage) {
    const Result<Value> sums = Walk(Op::kTreeSum, x, forest);
    return aggregate == Aggregate::kSum ? sums : sums / static_cast<double>(forest.roots.size());
  }
  // An infinity is how the primitive shows that a target got no vote.
  const auto is_infinite = [](const Forest::Vote& vote) { return std::isinf(vote.weight); };
  if (std::ranges::any_of(std::views::join(forest.leaves), is_infinite))
    return Fail("the minimum or maximum of infinite weights is not supported");
  const Op op = aggregate == Aggregate::kMin ? Op::kTreeMin : Op::kTreeMax;
  const Result<Value> extremes = Walk(op, x, forest);
  const Result<Value> has_no_vote = Apply(Op::kEqual, {Apply(Op::kAbs, {extremes}), kInfinity});
  return Apply(Op::kSelect, {has_no_vote, 0.0, extremes});
}

}  // namespace granary::onnx_import
