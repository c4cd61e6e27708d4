#include "compiler/schedule/common/build_loops.h"

#include <algorithm>
#include <utility>

#include "compiler/lower/plain_loops.h"
#include "compiler/schedule/common/attention_view.h"
#include "compiler/schedule/common/blocked_attention.h"
#include "compiler/schedule/common/nest.h"
#include "compiler/schedule/common/stages.h"

namespace granary {
namespace {

// A variant is untrusted input to a task, and the prefetching code grows with a panel's width.
constexpr int64_t kMaxPanelWidth = 4096;

bool AreDistinctAmong(std::vector<size_t> axes, const std::vector<size_t>& allowed) {
  std::ranges::sort(axes);
  return std::ranges::includes(allowed, axes);
}

Status CheckShape(const TensorProgram& program, const Schedule& schedule) {
  if (schedule.stages.size() != program.operations.size()) return Fail("it has other stages");
  const Tensor result = program.results.front();
  if (schedule.stages[result.operation].placement != Placement::kRoot)
    return Fail("the result is not at the root");
  const auto is_missing = [&](size_t axis) { return axis >= program[result].axes.size(); };
  if (std::ranges::any_of(schedule.outer_axes, is_missing) ||
      !std::ranges::is_sorted(schedule.outer_axes, std::less_equal())) {
    return Fail("the outer axes are not the result's, in rising order");
  }
  return {};
}

Status CheckStage(const Stages& stages, size_t stage) {
  const Operation& operation = stages[stage];
  const auto& [placement, tiling] = stages.schedule.stages[stage];
  if (operation.IsPlaceholder()) {
    const auto [width, interleave] = stages.PanelsOf(stage);
    const bool can_interleave = width > 0 && operation.axes.size() >= 2;
    if (width < 0 || width > kMaxPanelWidth || (width > 0 && operation.axes.empty()) ||
        interleave < 1 || interleave > (can_interleave ? DotLength(DType::kU8) : 1))
      return Fail("it cannot be packed");
    return {};
  }
  if (!HasNest(placement)) {
    if (operation.reduction.has_value() != (placement == Placement::kRegisters)) {
      return Fail("a reduction, and nothing else, goes in registers");
    }
    return {};
  }
  if (placement == Placement::kThread && stages.IsReadOutside(stage))
    return Fail("it is read outside its loop");
  std::vector<size_t> tiled = tiling.row_axes;
  tiled.append_range(tiling.column_axes);
  if (!AreDistinctAmong(tiled, stages.FreeAxes(stage)) ||
      std::min({tiling.rows, tiling.columns, tiling.row_block, tiling.column_block, tiling.k_blocks,
                tiling.reduction_lanes, tiling.dot_length, tiling.decoding.unrolled_terms,
                tiling.decoding.block_terms}) < 1 ||
      (tiling.preparation != Preparation::kNone && tiling.column_block > 1) ||
      (tiling.reduction_lanes > 1 && (tiling.columns > 1 || tiling.k_blocks > 1))) {
    return Fail("its tiling does not suit it");
  }
  return {};
}

// Returns a loop at the top level of the kernel, on as many threads as the stage's tiling says.
For OnThreads(const Stages& stages, size_t stage, For loop) {
  if (!stages.schedule.stages[stage].tiling.is_parallel) return loop;
  return InParallel(std::move(loop), StepsUpTo(stages.program, stage));
}

Status AppendStage(const Stages& stages, size_t stage, Memory memory,
                   const std::vector<Expr>& outer, const Ranges& ranges, Block& code) {
  const Buffer buffer = stages.BufferOf(stage);
  if (stage != stages.Result()) {
    const bool is_scalar = memory == Memory::kThreadScratch && buffer.size == 1;
    code.emplace_back(Allocate{is_scalar ? Memory::kRegisters : memory, buffer});
  }
  if (buffer.size == 0) return {};
  if (HoldsAttention(stages, stage)) {
    if (memory != Memory::kGlobalScratch) return Fail("attention cannot be inside an outer loop");
    const auto on_threads = [&](For items) { return OnThreads(stages, stage, std::move(items)); };
    code.append_range(GRANARY_TRY(BuildBlockedAttention(stages, stage, on_threads)));
    return {};
  }
  For nest = GRANARY_TRY(BuildNest(stages, stage, outer, ranges));
  if (memory == Memory::kGlobalScratch) nest = OnThreads(stages, stage, std::move(nest));
  code.emplace_back(std::move(nest));
  return {};
}

// Builds the loop over the outer axes, which holds the kThread stages and then the result.
Result<For> BuildOuterLoop(const Stages& stages, const std::vector<size_t>& inner_stages) {
  const std::vector<size_t>& outer_axes = stages.schedule.outer_axes;
  const std::vector<Axis>& axes = stages[stages.Result()].axes;
  const Shape shape = Extents(Pick<Axis>(axes, outer_axes));
  For loop{LoopKind::kSerial, "outer", ElementCount(shape)};
  Ranges ranges;
  ranges.DeclareCounter(loop.variable, loop.extent);

  const std::vector<Expr> indices = Unflatten(Expr::Variable(loop.variable), shape);
  std::vector<Expr> outer(axes.size());
  for (size_t i = 0; i < indices.size(); ++i) {
    outer[outer_axes[i]] = NameIndex(Format("outer{}", i), indices[i], ranges, loop.body);
  }
  for (const size_t stage : inner_stages) {
    GRANARY_TRY(AppendStage(stages, stage, Memory::kThreadScratch, outer, ranges, loop.body));
  }
  GRANARY_TRY(
      AppendStage(stages, stages.Result(), Memory::kThreadScratch, outer, ranges, loop.body));
  return OnThreads(stages, stages.Result(), std::move(loop));
}

}  // namespace

Status CheckSchedulable(const TensorProgram& program) {
  if (program.results.size() != 1)
    return Fail("a kernel has one result, not {}", program.results.size());
  return {};
}

bool HasHybrid(const TensorProgram& program) {
  return std::ranges::any_of(program.operations,
                             [](const Operation& each) { return each.loops.has_value(); });
}

Result<LoopKernel> StartLoops(const TensorProgram& program, const Schedule& schedule) {
  GRANARY_TRY(CheckSchedulable(program));
  GRANARY_TRY(WithContext("bad schedule", CheckShape(program, schedule)));
  const Stages stages(program, schedule);
  GRANARY_TRY(stages.CheckPitches());

  LoopKernel kernel{.results = {stages.BufferOf(stages.Result())},
                    .variables = stages.KernelVariables()};
  for (size_t stage = 0; stage < program.operations.size(); ++stage) {
    GRANARY_TRY(WithContext("bad schedule of " + stages[stage].name, CheckStage(stages, stage)));
    if (stages[stage].IsPlaceholder()) kernel.parameters.push_back(stages.BufferOf(stage));
  }
  return kernel;
}

Result<LoopKernel> BuildLoops(const TensorProgram& program, const Schedule& schedule) {
  GRANARY_TRY(CheckSchedulable(program));
  if (HasHybrid(program)) return PlainLoops(program);
  LoopKernel kernel = GRANARY_TRY(StartLoops(program, schedule));
  if (kernel.results.front().size == 0) return kernel;

  const Stages stages(program, schedule);
  for (const size_t stage : stages.PlacedAt(Placement::kRoot)) {
    GRANARY_TRY(AppendStage(stages, stage, Memory::kGlobalScratch, {}, {}, kernel.body));
  }
  const std::vector<size_t> inner_stages = stages.PlacedAt(Placement::kThread);
  if (schedule.outer_axes.empty() && inner_stages.empty()) {
    GRANARY_TRY(AppendStage(stages, stages.Result(), Memory::kGlobalScratch, {}, {}, kernel.body));
  } else {
    kernel.body.emplace_back(GRANARY_TRY(BuildOuterLoop(stages, inner_stages)));
  }
  return kernel;
}

}  // namespace granary
