// A walk down one tree is a chain of loads, each of which waits for the one before, and a branch on
// its comparisons would be mispredicted half of the time. So a row walks a group of trees in
// lockstep and without branches, and the processor overlaps their chains. A group stays in cache
// for a block of rows.

#include "compiler/lower/tree_ensemble.h"

#include <algorithm>
#include <utility>

#include "compiler/lower/hybrid.h"
#include "ir/graph/tree_ensemble.h"

namespace granary {
namespace {

using namespace tree_ensemble;

// More walks than this would not fit in the registers of x86-64.
constexpr int64_t kGroupSize = 8;
constexpr int64_t kBlockRows = 32;

ExprKind CombinerOf(Op op) {
  return op == Op::kTreeSum ? ExprKind::kAdd : op == Op::kTreeMin ? ExprKind::kMin : ExprKind::kMax;
}

Expr Integer(const Expr& value) { return Expr::Cast(DType::kI64, value); }

class Walker {
 public:
  Walker(const Node& node, const TensorProgram& program, std::span<const Tensor> inputs)
      : program_(program),
        inputs_(inputs),
        combiner_(CombinerOf(node.op)),
        targets_(node.info.shape[1]),
        lanes_(std::clamp<int64_t>(Length(kTrees).AsInteger().value_or(kGroupSize), 1, kGroupSize)),
        totals_{"totals", RunningType(combiner_, node.info.dtype),
                Min(Length(kRows), kBlockRows) * targets_},
        links_{"links", DType::kI64, lanes_} {}

  Block Fill(const Buffer& y) const {
    const Expr i = Expr::Variable("i");
    const Expr first_row = block_ * kBlockRows;

    Block code{Allocate{Memory::kThreadScratch, totals_}};
    const Expr rows = AppendLet(code, "rows", Min(Length(kRows) - first_row, kBlockRows));
    const Expr total = At(totals_, i);
    code.emplace_back(
        Loop(i, rows * targets_, {StoreInto(total, Identity(combiner_, totals_.dtype))}));
    code.emplace_back(Loop(group_, CeilDiv(Length(kTrees), lanes_), WalkGroup(rows)));
    code.emplace_back(
        Loop(i, rows * targets_,
             {StoreInto(At(y, first_row * targets_ + i), Expr::Cast(y.dtype, total))}));
    return {Loop(block_, CeilDiv(Length(kRows), kBlockRows), std::move(code), LoopKind::kParallel)};
  }

 private:
  Expr Length(size_t input) const { return program_[inputs_[input]].axes.front().extent; }

  // Reads a row of an input that is a vector, or one column of it in a matrix.
  Expr Read(size_t input, const Expr& row, const Expr& column = 0) const {
    const Operation& table = program_[inputs_[input]];
    const Expr columns = table.axes.size() == 1 ? 1 : table.axes.back().extent;
    return At(RowMajorBuffer(table), row * columns + column);
  }

  For ForEachLane(Block body) const {
    return Loop(lane_, lanes_, std::move(body), LoopKind::kUnrolled);
  }

  // The loop IR has no while loop, so there is a step for each level of the deepest tree, and those
  // after every walk has reached a leaf do nothing.
  Block WalkGroup(const Expr& rows) const {
    // In the last group, spare lanes repeat the last tree, and their votes are not counted.
    const Expr tree = group_ * lanes_ + lane_;
    const auto read_tree = [&](int64_t column) {
      return Integer(Read(kTrees, Min(tree, Length(kTrees) - 1), column));
    };
    Block code;
    const Expr depth = AppendRegister(code, "depth");
    code.emplace_back(StoreInto(depth, 0));
    code.emplace_back(ForEachLane({StoreInto(depth, Max(depth, read_tree(1)))}));
    const Expr levels = AppendLet(code, "levels", Min(depth, Length(kSplits)));

    Block walk{Allocate{Memory::kRegisters, links_}};
    const Expr link = At(links_, lane_);
    const Expr lowest = AppendRegister(walk, "lowest_link");
    walk.emplace_back(StoreInto(lowest, 0));
    walk.emplace_back(ForEachLane({StoreInto(link, read_tree(0))}));
    const Block step{StoreInto(lowest, Length(kSplits)), ForEachLane(Descend(link)),
                     ForEachLane({StoreInto(lowest, Min(lowest, link))})};
    walk.emplace_back(
        Loop(Expr::Variable("level"), levels, {If{Less(lowest, Length(kSplits)), step}}));
    walk.emplace_back(ForEachLane({If{Less(tree, Length(kTrees)), CountVotes(link)}}));
    code.emplace_back(Loop(row_, rows, std::move(walk)));
    return code;
  }

  // Moves `link` down by one level. At a leaf it reads the sentinel, and so stays where it is.
  Block Descend(const Expr& link) const {
    const Expr features = program_[inputs_[kRows]].axes.back().extent;
    Block code;
    const Expr split = AppendLet(code, "split", Min(link, Length(kSplits) - 1));
    const Expr feature = Min(Integer(Read(kSplits, split)), features - 1);
    const Expr x = AppendLet(code, "x", Read(kRows, block_ * kBlockRows + row_, feature));
    const Expr threshold = AppendLet(code, "threshold", Read(kThresholds, split));
    const Expr outcome = Integer(LessEqual(x, threshold)) + 2 * Integer(LessEqual(threshold, x));
    code.emplace_back(StoreInto(link, Max(link, Integer(Read(kSplits, split, outcome + 1)))));
    return code;
  }

  Block CountVotes(const Expr& leaf) const {
    const Expr i = Expr::Variable("i");
    Block code;
    const Expr first =
        AppendLet(code, "first_vote", Min(Max(leaf - Length(kSplits), 0), Length(kVotes) - 1));
    const Expr count = Min(Integer(Read(kVotes, first, 1)), Length(kVotes) - first);

    Block vote;
    const Expr target =
        AppendLet(vote, "target", Min(Integer(Read(kVotes, first + i)), targets_ - 1));
    const Expr total = At(totals_, row_ * targets_ + target);
    const Expr weight = Expr::Cast(totals_.dtype, Read(kWeights, first + i));
    vote.emplace_back(StoreInto(total, Expr::Make(combiner_, {total, weight})));
    code.emplace_back(Loop(i, count, std::move(vote)));
    return code;
  }

  const TensorProgram& program_;
  std::span<const Tensor> inputs_;
  ExprKind combiner_;
  Expr targets_;
  int64_t lanes_;  // Each tree of a group has a lane.
  Buffer totals_;  // It is [row in the block, target].
  Buffer links_;   // It holds where each lane's walk is.
  const Expr block_ = Expr::Variable("block");
  const Expr group_ = Expr::Variable("group");
  const Expr row_ = Expr::Variable("row");
  const Expr lane_ = Expr::Variable("lane");
};

}  // namespace

Block WalkTrees(const Buffer& y, const Node& node, const TensorProgram& program,
                std::span<const Tensor> inputs) {
  return Walker(node, program, inputs).Fill(y);
}

}  // namespace granary
