// Builds the launch for CrossThreadReduction. A *point* is what one team computes: an element of a
// reduction, or a row of a softmax or a norm. Every thread must take part in every shuffle, so a
// team past the last point repeats that point's work, and stores nothing.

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

class TeamBuilder {
 public:
  TeamBuilder(const Stages& stages, size_t stage, std::vector<size_t> point_axes,
              const CrossThreadReduction& binding)
      : stages_(stages),
        stage_(stage),
        team_(binding.team),
        points_(CountOf(stages[stage], point_axes)),
        launch_(CeilDiv(points_, binding.threads / team_), binding.threads),
        at_(stages[stage].axes.size()) {
    own_point_ =
        launch_.Name("point", FloorDiv(launch_.block * launch_.threads + launch_.thread, team_));
    member_ = launch_.Name("member", FloorMod(launch_.thread, team_));
    SetIndices(launch_.Name("some_point", Min(own_point_, LastOf(points_))), stages[stage],
               point_axes, at_);
  }

  // Builds a launch with one team for each element of the stage.
  Result<Block> ComputeElement() && {
    Inliner epilogue(stages_, launch_.ranges);
    const Expr value = epilogue.Element(stage_, at_);
    for (const Inliner::Accumulator& sum : epilogue.accumulators) {
      if (sum.guard || std::ranges::any_of(sum.at, IsIndirect))
        return Fail("a team cannot hold a reduction that is gathered from or read in a branch");
      GRANARY_TRY(Reduce(sum.stage, sum.at, sum.buffer));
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
    }
    const std::vector<size_t> free = stages_.FreeAxes(stage_);
    const auto build = [&](const Expr& position, Inliner& inliner) {
      std::vector<Expr> at = at_;
      SetIndices(position, stages_[stage_], free, at);
      return Store{stages_[stage_].name, stages_.Position(stage_, at), inliner.Element(stage_, at)};
    };
    return Finish({GRANARY_TRY(Distribute(CountOf(stages_[stage_], free), build))});
  }

 private:
  // Distributes the positions below `length` among the team's threads. Each runs the store that
  // `build` returns for its positions.
  Result<For> Distribute(const Expr& length,
                         const std::function<Store(const Expr&, Inliner&)>& build) const {
    const bool is_long = Volume({{"", length}}) >= team_ * kMaxLanes;
    const int64_t lanes = is_long ? std::min(kMaxLanes, Ranges().AlignmentOf(length)) : 1;
    const Expr groups = Simplify(FloorDiv(length, lanes));
    const Expr steps = CeilDiv(groups, team_);
    const bool unrolls = steps.AsInteger().value_or(kMaxUnrolledSteps + 1) <= kMaxUnrolledSteps;
    OpenLoop step(unrolls ? LoopKind::kUnrolled : LoopKind::kSerial, "step", steps, launch_.ranges);
    const Expr group = step.counter * team_ + member_;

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
    if (Volume(axes) == 0) return {};
    For steps = GRANARY_TRY(
        Distribute(ElementCount(Extents(axes)), [&](const Expr& position, Inliner& inliner) {
          std::vector<Expr> term_at = at;
          term_at.append_range(Unflatten(position, Extents(axes)));
          return StoreInto(sum, Combine(combiner, sum, inliner.Body(reduction, term_at)));
        }));
    code.append_range(InBlocks(std::move(steps), combiner, sum));
    code.append_range(CombineAcrossLanes(combiner, sum, std::min(team_, kWarpSize)));
    if (team_ > kWarpSize) CombineAcrossWarps(combiner, sum);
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

  void CombineAcrossWarps(ExprKind combiner, const Expr& sum) {
    const int64_t warps = team_ / kWarpSize;
    const Buffer sums{sum.name() + "_of_warps", sum.dtype(), warps};
    const Expr& thread = launch_.thread;
    Block& code = launch_.code;
    launch_.Allocate(sums);
    AppendBelow(FloorMod(thread, kWarpSize), 1, launch_.ranges,
                {Store{sums.name, FloorDiv(thread, kWarpSize), sum}}, code);
    code.emplace_back(Intrinsic{IntrinsicKind::kBarrier});
    code.emplace_back(StoreInto(sum, Expr::Load(sums.name, sums.dtype, {FloorMod(thread, warps)})));
    code.append_range(CombineAcrossLanes(combiner, sum, warps));
  }

  Result<Block> Finish(Block stores) {
    AppendBelow(own_point_, points_, launch_.ranges, std::move(stores), launch_.code);
    return Block{GRANARY_TRY(std::move(launch_).Finish())};
  }

  const Stages& stages_;
  size_t stage_;
  int64_t team_;
  Expr points_;
  LaunchBuilder launch_;
  std::vector<Expr> at_;  // The stage's indices at this team's point, with 0 on the other axes.
  Expr own_point_;
  Expr member_;
};

}  // namespace

Result<Block> BuildLaunches(const Stages& stages, size_t stage,
                            const CrossThreadReduction& binding) {
  const auto& [team, threads] = binding;
  if (team < 1 || !std::has_single_bit<uint64_t>(team) || threads < team ||
      (team > kWarpSize && team != threads)) {
    return Fail("a block of {} threads has no teams of {}", threads, team);
  }
  const std::vector<size_t> reductions = stages.PlacedAt(Placement::kThread);
  if (stage == stages.Result() && !reductions.empty())
    return TeamBuilder(stages, stage, stages.schedule.outer_axes, binding).ComputeRow(reductions);
  return TeamBuilder(stages, stage, stages.FreeAxes(stage), binding).ComputeElement();
}

}  // namespace granary
