#include "compiler/schedule/gpu/build_gpu_loops.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "compiler/lower/softmax_sum.h"
#include "compiler/schedule/common/attention_view.h"
#include "compiler/schedule/common/build_loops.h"
#include "compiler/schedule/common/stages.h"
#include "compiler/schedule/gpu/launch.h"
#include "compiler/schedule/gpu/parallel_algorithms.h"

namespace granary {
namespace {

Result<Block> BuildStage(const Stages& stages, size_t stage, const Binding& binding) {
  const bool has_rows =
      !stages.schedule.outer_axes.empty() || !stages.PlacedAt(Placement::kThread).empty();
  if (has_rows && stage == stages.Result() &&
      !std::holds_alternative<CrossThreadReduction>(binding)) {
    return Fail("its rows need teams");
  }
  if (HoldsAttention(stages, stage) && !std::holds_alternative<FlashAttention>(binding))
    return Fail("attention needs its own binding");
  return std::visit([&](const auto& each) { return BuildLaunches(stages, stage, each); }, binding);
}

Result<Block> BuildVersions(const Stages& stages, size_t stage, const GpuSchedule& schedule) {
  Block code = GRANARY_TRY(BuildStage(stages, stage, schedule.bindings[stage]));
  if (!schedule.versions.contains(stage)) return code;
  for (const auto& [condition, binding] : std::views::reverse(schedule.versions.at(stage))) {
    Block own = GRANARY_TRY(BuildStage(stages, stage, binding));
    code = ChooseLaunches(condition, std::move(own), std::move(code));
  }
  return code;
}

}  // namespace

Result<LoopKernel> BuildLoops(const TensorProgram& program, const GpuSchedule& schedule) {
  if (HasHybrid(program)) return BuildParallelAlgorithm(program);
  if (schedule.expands_softmax && HasSoftmaxSum(program))
    return BuildLoops(ExpandSoftmaxSums(program), schedule);
  LoopKernel kernel = GRANARY_TRY(StartLoops(program, schedule.placement));
  const Stages stages(program, schedule.placement);
  if (schedule.bindings.size() != program.operations.size())
    return Fail("bad schedule: its bindings do not suit its stages");
  if (kernel.results.front().size == 0) return kernel;

  std::vector<size_t> roots = stages.PlacedAt(Placement::kRoot);
  roots.push_back(stages.Result());
  for (const size_t stage : roots) {
    const Buffer buffer = stages.BufferOf(stage);
    if (stage != stages.Result())
      kernel.body.emplace_back(Allocate{Memory::kGlobalScratch, buffer});
    if (buffer.size == 0) continue;
    kernel.body.append_range(GRANARY_TRY(
        WithContext("bad schedule of " + buffer.name, BuildVersions(stages, stage, schedule))));
  }
  return kernel;
}

}  // namespace granary
