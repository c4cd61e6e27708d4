// A walk down one tree is a chain of loads, each of which waits for the one before, and a branch on
// its comparisons would be mispredicted half of the time. So a row walks a group of trees in
// lockstep and without branches, and the processor overlaps their chains. The time then goes with
// the instructions in one step, which is why positions are masked rather than checked.

#include "compiler/lower/tree_ensemble.h"

#include <bit>
#include <utility>

#include "compiler/lower/hybrid.h"
#include "ir/expr/arithmetic.h"
#include "ir/graph/tree_ensemble.h"

namespace granary {
namespace {

using namespace tree_ensemble;

// This many walks hide the latency of a step.
constexpr int64_t kMaxLanes = 12;

ExprKind CombinerOf(Op op) {
  return op == Op::kTreeSum ? ExprKind::kAdd : op == Op::kTreeMin ? ExprKind::kMin : ExprKind::kMax;
}

Expr Integer(const Expr& value) { return Expr::Cast(DType::kI64, value); }

// Returns the trees in each group, so that the groups are nearly equal.
int64_t LanesFor(const Expr& trees) {
  const int64_t count = trees.AsInteger().value_or(0);
  return count == 0 ? 1 : CeilQuotient(count, CeilQuotient(count, kMaxLanes));
}

// Returns room for `count` elements, which is a power of two if it can be known.
Expr RoomFor(const Expr& count) {
  if (!count.AsInteger()) return count;
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(*count.AsInteger())));
}

class Walker {
 public:
  Walker(const Node& node, const TensorProgram& program, std::span<const Tensor> inputs)
      : program_(program),
        inputs_(inputs),
        combiner_(CombinerOf(node.op)),
        features_(program[inputs[kRows]].axes.back().extent),
        lanes_(LanesFor(Length(kTrees))),
        operands_{"operands", node.info.dtype, RoomFor(2 * features_)},
        links_{"links", DType::kI64, lanes_},
        first_total_{"first_total", RunningType(combiner_, node.info.dtype), 1},
        totals_{"totals", first_total_.dtype, node.info.shape[1]} {}

  Block Fill(const Buffer& y) const {
    const Expr identity = Identity(combiner_, totals_.dtype);
    const Expr x = Read(kRows, row_, i_);
    Block code{
        Allocate{Memory::kThreadScratch, operands_},
        Allocate{Memory::kThreadScratch, totals_},
        Allocate{Memory::kRegisters, first_total_},
        Loop(i_, features_,
             {StoreInto(At(operands_, 2 * i_), x),
              StoreInto(At(operands_, 2 * i_ + 1), Expr::Make(ExprKind::kNeg, {x}))}),
        Loop(i_, operands_.size - 2 * features_,
             {StoreInto(At(operands_, 2 * features_ + i_), Expr::Number(operands_.dtype, 0))}),
        Loop(i_, totals_.size, {StoreInto(At(totals_, i_), identity)}),
        StoreInto(At(first_total_, 0), identity),
        Loop(group_, CeilDiv(Length(kTrees), lanes_), WalkGroup()),
        StoreInto(At(totals_, 0), At(first_total_, 0)),
        Loop(i_, totals_.size,
             {StoreInto(At(y, row_ * totals_.size + i_), Expr::Cast(y.dtype, At(totals_, i_)))})};
    return {Loop(row_, Length(kRows), std::move(code), LoopKind::kParallel)};
  }

 private:
  Expr Length(size_t input) const { return program_[inputs_[input]].axes.front().extent; }

  // Reads a row of an input that is a vector, or one column of it in a matrix.
  Expr Read(size_t input, const Expr& row, const Expr& column = 0) const {
    const Operation& table = program_[inputs_[input]];
    const Expr columns = table.axes.size() == 1 ? 1 : table.axes.back().extent;
    return At(RowMajorBuffer(table), row * columns + column);
  }

  Expr NodeAt(const Expr& link) const { return And(link, Length(kNodes) - 1); }

  For ForEachLane(Block body) const {
    return Loop(lane_, lanes_, std::move(body), LoopKind::kUnrolled);
  }

  // The loop IR has no while loop, so there is a step for each level of the deepest tree, and those
  // after every walk has reached a leaf do nothing.
  Block WalkGroup() const {
    Block code{Allocate{Memory::kRegisters, links_}};
    // The last group is shifted inwards, and does not count the trees that it repeats.
    const Expr first = AppendLet(code, "first_tree", Min(group_ * lanes_, Length(kTrees) - lanes_));
    const Expr tree = first + lane_;
    const Expr link = At(links_, lane_);
    const Expr depth = AppendRegister(code, "depth", 0);
    const Expr flag = AppendRegister(code, "common_flag", 0);
    code.emplace_back(ForEachLane({StoreInto(link, Integer(Read(kTrees, tree))),
                                   StoreInto(depth, Max(depth, Integer(Read(kTrees, tree, 1))))}));

    const Expr levels = AppendLet(code, "levels", Min(depth, Length(kNodes)));
    const Block step{ForEachLane(Descend(link)), StoreInto(flag, kLeafFlag),
                     ForEachLane({StoreInto(flag, And(flag, link))})};
    code.emplace_back(Loop(Expr::Variable("level"), levels, {If{Equal(flag, 0), step}}));
    code.emplace_back(ForEachLane({If{LessEqual(group_ * lanes_, tree), CountVotes(link)}}));
    return code;
  }

  Block Descend(const Expr& link) const {
    Block code;
    const Expr node = AppendLet(code, "node", NodeAt(link));
    const Expr given = Integer(Read(kNodes, node));
    const Expr last = operands_.size - 1;
    const Expr operand = At(operands_, last.AsInteger() ? And(given, last) : Min(given, last));
    const Expr side = AppendLet(code, "side", Integer(LessEqual(operand, Read(kNumbers, node))));
    code.emplace_back(StoreInto(link, Integer(Read(kNodes, node, side + 1))));
    return code;
  }

  Store Combine(const Expr& total, const Expr& vote) const {
    return StoreInto(total, Expr::Make(combiner_, {total, Expr::Cast(total.dtype(), vote)}));
  }

  Block CountVotes(const Expr& link) const {
    Block code;
    const Expr leaf = AppendLet(code, "leaf", NodeAt(link));
    code.emplace_back(Combine(At(first_total_, 0), Read(kNumbers, leaf)));
    if (totals_.size == 1) return code;

    const Expr first =
        AppendLet(code, "first_vote", Min(Integer(Read(kNodes, leaf)), Length(kVotes) - 1));
    const Expr count = Min(Integer(Read(kVotes, first, 1)), Length(kVotes) - first);
    Block vote;
    const Expr target =
        AppendLet(vote, "target", Min(Integer(Read(kVotes, first + i_)), totals_.size - 1));
    vote.emplace_back(Combine(At(totals_, target), Read(kWeights, first + i_)));
    code.emplace_back(Loop(i_, count, std::move(vote)));
    return code;
  }

  const TensorProgram& program_;
  std::span<const Tensor> inputs_;
  ExprKind combiner_;
  Expr features_;
  int64_t lanes_;  // Each tree of a group has a lane.
  Buffer operands_;
  Buffer links_;  // It holds where each lane's walk is.
  Buffer first_total_;
  Buffer totals_;
  const Expr row_ = Expr::Variable("row");
  const Expr group_ = Expr::Variable("group");
  const Expr lane_ = Expr::Variable("lane");
  const Expr i_ = Expr::Variable("i");
};

}  // namespace

Block WalkTrees(const Buffer& y, const Node& node, const TensorProgram& program,
                std::span<const Tensor> inputs) {
  return Walker(node, program, inputs).Fill(y);
}

}  // namespace granary
