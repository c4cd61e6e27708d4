// Builds the launches for CrossThreadReduction. A *point* is what one team computes: an element of
// a reduction, or a row of a softmax or a norm. Every thread must take part in every shuffle, so a
// team past the last point repeats that point's work, and stores nothing.
//
// Where a point has several teams, launch number i is the *phase* that computes the partial results
// of reduction i. It first combines those of the earlier reductions, which its terms may read. The
// last phase combines them all, and stores the stage.

#include <algorithm>
#include <bit>
#include <functional>
#include <utility>

#include "compiler/schedule/common/inliner.h"
#include "compiler/schedule/common/summation.h"
#include "compiler/schedule/gpu/build_gpu_loops.h"
#include "compiler/schedule/gpu/launch.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

constexpr int64_t kMaxLanes = 4;
// A loop over a row is unrolled up to this many steps, so that the several loops of a softmax or a
// norm load each element only once.
constexpr int64_t kMaxUnrolledSteps = 8;

// Unflattens `position` over some of a stage's axes, and writes those indices into `at`.
void SetIndices(const Expr& position, const Operation& stage, const std::vector<size_t>& axes,
                std::vector<Expr>& at) {
  const std::vector<Expr> indices = Unflatten(position, Extents(Pick<Axis>(stage.axes, axes)));
  for (size_t i = 0; i < axes.size(); ++i) at[axes[i]] = indices[i];
}

Expr CountOf(const Operation& stage, const std::vector<size_t>& axes) {
  return ElementCount(Extents(Pick<Axis>(stage.axes, axes)));
}

// Which of a point's teams a thread is in.
struct Share {
  Expr index;
  Expr count;
};

class TeamBuilder {
 public:
  // A point has `splits` partial results of each reduction, and `teams` teams in this phase.
  TeamBuilder(const Stages& stages, size_t stage, const std::vector<size_t>& point_axes,
              const CrossThreadReduction& binding, Expr splits, const Expr& teams, size_t phase)
      : stages_(stages),
        stage_(stage),
        team_(binding.team),
        stride_(binding.is_strided ? binding.threads / team_ : 1),
        points_(CountOf(stages[stage], point_axes)),
        splits_(std::move(splits)),
        phase_(phase),
        launch_(CeilDiv(points_, binding.threads / team_) * teams, binding.threads),
        at_(stages[stage].axes.size()) {
    const Expr& thread = launch_.thread;
    share_ = {launch_.Name("split", FloorMod(launch_.block, teams)), teams};
    const Expr in_block = stride_ > 1 ? FloorMod(thread, stride_) : FloorDiv(thread, team_);
    own_point_ = launch_.Name(
        "point", FloorDiv(launch_.block, teams) * (launch_.threads / team_) + in_block);
    member_ = launch_.Name("member", FloorMod(FloorDiv(thread, stride_), team_));
    point_ = launch_.Name("some_point", Min(own_point_, LastOf(points_)));
    SetIndices(point_, stages[stage], point_axes, at_);
  }

  // Builds a launch with one team for each element of the stage.
  Result<Block> ComputeElement() && {
    Inliner epilogue(stages_, launch_.ranges);
    const Expr value = epilogue.Element(stage_, at_);
    if (splits_ != 1 && epilogue.accumulators.size() != 1)
      return Fail("several teams can share only one reduction of an element");
    for (const Inliner::Accumulator& sum : epilogue.accumulators) {
      if (sum.guard || std::ranges::any_of(sum.at, IsIndirect))
        return Fail("a team cannot hold a reduction that is gathered from or read in a branch");
      GRANARY_TRY(Reduce(sum.stage, sum.at, sum.buffer));
      if (IsPhaseOver()) return StorePartialResult(sum.stage, sum.buffer);
    }
    const Expr place = PlaceOf(stages_, stage_, at_, launch_.ranges);
    Block code;
    AppendBelow(member_, 1, launch_.ranges,
                InlinedValue{epilogue.lets, value}.StoredAs(place, value), code);
    return Finish(std::move(code));
  }

  // Builds a launch with one team for each point of the outer axes. The team computes the
  // `reductions`, and then its row of the stage.
  Result<Block> ComputeRow(const std::vector<size_t>& reductions) && {
    for (const size_t reduction : reductions) {
      if (!stages_[reduction].reduction || stages_.BufferOf(reduction).size != 1)
        return Fail("a team keeps only one number of each reduction");
      std::vector<Expr> at;
      for (const std::optional<size_t> outer_axis : stages_.OuterAxesOf(reduction))
        at.push_back(outer_axis ? at_[*outer_axis] : 0);
      GRANARY_TRY(Reduce(reduction, at, stages_[reduction].name));
      if (IsPhaseOver()) return StorePartialResult(reduction, stages_[reduction].name);
    }
    const std::vector<size_t> free = stages_.FreeAxes(stage_);
    const auto build = [&](const Expr& position, Inliner& inliner) {
      std::vector<Expr> at = at_;
      SetIndices(position, stages_[stage_], free, at);
      return Store{stages_[stage_].name, stages_.Position(stage_, at), inliner.Element(stage_, at)};
    };
    return Finish({GRANARY_TRY(Distribute(CountOf(stages_[stage_], free), share_, build))});
  }

 private:
  bool IsPhaseOver() const { return splits_ != 1 && reductions_done_ > phase_; }

  Buffer PartialResults(size_t reduction) const {
    return {stages_[reduction].name + "_parts", stages_[reduction].dtype,
            Simplify(points_ * splits_)};
  }

  // The results that adjacent threads combine are adjacent.
  Expr PartialResult(size_t reduction, const Expr& split) const {
    const Buffer parts = PartialResults(reduction);
    return Expr::Load(parts.name, parts.dtype,
                      {stride_ > 1 ? split * points_ + point_ : point_ * splits_ + split});
  }

  Result<Block> StorePartialResult(size_t reduction, const std::string& name) {
    Block store;
    AppendBelow(member_, 1, launch_.ranges,
                {StoreInto(PartialResult(reduction, share_.index),
                           Expr::Load(name, stages_[reduction].dtype, {0}))},
                store);
    Block code{Allocate{Memory::kGlobalScratch, PartialResults(reduction)}};
    code.append_range(GRANARY_TRY(Finish(std::move(store))));
    return code;
  }

  // Distributes the positions below `length` among the threads of the teams that share them. Each
  // runs the store that `build` returns for its positions.
  Result<For> Distribute(const Expr& length, const Share& share,
                         const std::function<Store(const Expr&, Inliner&)>& build) const {
    int64_t lanes = std::min(kMaxLanes, Ranges().AlignmentOf(length));
    // Several lanes must not leave most of a team idle. Nor may they part a narrow matrix's rows,
    // which a warp reads together.
    if (Volume({{"", length}}) <= team_ * lanes / 2 || (stride_ > 1 && stride_ < kWarpSize))
      lanes = 1;
    const Expr groups = Simplify(FloorDiv(length, lanes));
    const Expr steps = Simplify(CeilDiv(CeilDiv(groups, team_), share.count));
    const bool unrolls = steps.AsInteger().value_or(kMaxUnrolledSteps + 1) <= kMaxUnrolledSteps;
    OpenLoop step(unrolls ? LoopKind::kUnrolled : LoopKind::kSerial, "step", steps, launch_.ranges);
    const Expr group = (step.counter * share.count + share.index) * team_ + member_;

    OpenLoop lane(LoopKind::kVector, "lane", lanes, step.ranges);
    Inliner inliner(stages_, lane.ranges);
    Store store = build(group * lanes + lane.counter, inliner);
    if (!inliner.accumulators.empty()) return Fail("a team cannot hold a reduction within another");
    store.index = Simplify(store.index, lane.ranges);
    lane.loop.body = std::move(inliner.lets);
    lane.loop.body.emplace_back(std::move(store));
    AppendBelow(group, groups, step.ranges, {std::move(lane.loop)}, step.loop.body);
    return std::move(step.loop);
  }

  // Computes one element of a reduction, and leaves it in the register `name` of every thread in
  // the team.
  Status Reduce(size_t reduction, const std::vector<Expr>& at, const std::string& name) {
    const Operation& operation = stages_[reduction];
    const ExprKind combiner = operation.reduction->combiner;
    const std::vector<Axis>& axes = operation.reduction->axes;
    const Expr sum = Expr::Load(name, operation.dtype, {0});
    Block& code = launch_.code;
    code.emplace_back(Allocate{Memory::kRegisters, {name, sum.dtype(), 1}});
    code.emplace_back(StoreInto(sum, Identity(combiner, sum.dtype())));
    const bool has_partial_results = splits_ != 1 && reductions_done_ < phase_;
    ++reductions_done_;
    if (Volume(axes) == 0) return {};
    const auto add_term = [&](const Expr& position, Inliner& inliner) {
      std::vector<Expr> term_at = at;
      term_at.append_range(Unflatten(position, Extents(axes)));
      return StoreInto(sum, Combine(combiner, sum, inliner.Body(reduction, term_at)));
    };
    const auto add_partial_result = [&](const Expr& split, Inliner& /*inliner*/) {
      return StoreInto(sum, Expr::Make(combiner, {sum, PartialResult(reduction, split)}));
    };
    For steps = GRANARY_TRY(has_partial_results
                                ? Distribute(splits_, {0, 1}, add_partial_result)
                                : Distribute(ElementCount(Extents(axes)), share_, add_term));
    code.append_range(InBlocks(std::move(steps), combiner, sum));
    if (stride_ == 1 && team_ <= kWarpSize) {
      code.append_range(CombineAcrossLanes(combiner, sum, team_));
    } else {
      launch_.CombineAcrossBlock(combiner, sum, stride_);
    }
    return {};
  }

  Block InBlocks(For steps, ExprKind combiner, const Expr& sum) const {
    const auto blocks =
        ChooseSumBlocks(combiner, sum.dtype(), MaxTripCount(steps.extent, launch_.ranges), 1);
    if (!blocks) return {std::move(steps)};
    const BlockedSum blocked(sum, blocks->total_type);
    steps.body.emplace_back(
        AtEndOfBlock(Expr::Variable(steps.variable), *blocks, blocked.EndBlock()));
    Block code{blocked.AllocateTotals(1), blocked.ClearTotal(), std::move(steps)};
    code.append_range(blocked.EndBlock());
    code.emplace_back(blocked.Finish());
    return code;
  }

  Result<Block> Finish(Block stores) {
    AppendBelow(own_point_, points_, launch_.ranges, std::move(stores), launch_.code);
    return Block{GRANARY_TRY(std::move(launch_).Finish())};
  }

  const Stages& stages_;
  size_t stage_;
  int64_t team_;
  int64_t stride_;  // The distance between two threads of a team.
  Expr points_;
  Expr splits_;
  size_t phase_;
  size_t reductions_done_ = 0;
  LaunchBuilder launch_;
  Share share_;
  Expr own_point_;
  Expr point_;            // The same, but never past the last.
  std::vector<Expr> at_;  // The stage's indices at that point, with 0 on the other axes.
  Expr member_;
};

}  // namespace

Result<Block> BuildLaunches(const Stages& stages, size_t stage,
                            const CrossThreadReduction& binding) {
  const auto& [team, threads, is_strided, least_blocks] = binding;
  if (team < 1 || !std::has_single_bit<uint64_t>(team) || threads < team ||
      (is_strided ? !std::has_single_bit<uint64_t>(threads)
                  : team > kWarpSize && team != threads)) {
    return Fail("a block of {} threads has no teams of {}", threads, team);
  }
  const std::vector<size_t> reductions = stages.PlacedAt(Placement::kThread);
  const bool has_rows = stage == stages.Result() && !reductions.empty();
  const std::vector<size_t> axes = has_rows ? stages.schedule.outer_axes : stages.FreeAxes(stage);
  const Expr splits =
      SplitsFor(least_blocks, CeilDiv(CountOf(stages[stage], axes), threads / team));
  const size_t last_phase = splits == 1 ? 0 : has_rows ? reductions.size() : 1;

  Block code;
  for (size_t phase = 0; phase <= last_phase; ++phase) {
    const Expr teams = has_rows || phase < last_phase ? splits : 1;
    TeamBuilder builder(stages, stage, axes, binding, splits, teams, phase);
    code.append_range(GRANARY_TRY(has_rows ? std::move(builder).ComputeRow(reductions)
                                           : std::move(builder).ComputeElement()));
  }
  return code;
}

}  // namespace granary
