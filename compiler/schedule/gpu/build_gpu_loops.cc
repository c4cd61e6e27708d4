#include "compiler/schedule/gpu/build_gpu_loops.h"

#include <algorithm>

#include "compiler/lower/softmax_sum.h"
#include "compiler/schedule/common/attention_view.h"
#include "compiler/schedule/common/build_loops.h"
#include "compiler/schedule/common/stages.h"

namespace granary {

Result<LoopKernel> BuildLoops(const TensorProgram& program, const GpuSchedule& schedule) {
  if (HasHybrid(program)) return Fail("a GPU cannot run loops whose steps depend on each other");
  if (schedule.expands_softmax && HasSoftmaxSum(program))
    return BuildLoops(ExpandSoftmaxSums(program), schedule);
  LoopKernel kernel = GRANARY_TRY(StartLoops(program, schedule.placement));
  const Stages stages(program, schedule.placement);
  const bool has_rows =
      !schedule.placement.outer_axes.empty() || !stages.PlacedAt(Placement::kThread).empty();
  if (schedule.bindings.size() != program.operations.size() ||
      (has_rows &&
       !std::holds_alternative<CrossThreadReduction>(schedule.bindings[stages.Result()]))) {
    return Fail("bad schedule: its bindings do not suit its stages");
  }
  if (kernel.results.front().size == 0) return kernel;

  std::vector<size_t> roots = stages.PlacedAt(Placement::kRoot);
  roots.push_back(stages.Result());
  for (const size_t stage : roots) {
    const Buffer buffer = stages.BufferOf(stage);
    if (stage != stages.Result())
      kernel.body.emplace_back(Allocate{Memory::kGlobalScratch, buffer});
    if (buffer.size == 0) continue;
    if (HoldsAttention(stages, stage) &&
        !std::holds_alternative<FlashAttention>(schedule.bindings[stage]))
      return Fail("bad schedule of {}: attention needs its own binding", buffer.name);
    const auto build = [&](const auto& binding) { return BuildLaunches(stages, stage, binding); };
    kernel.body.append_range(GRANARY_TRY(WithContext("bad schedule of " + buffer.name,
                                                     std::visit(build, schedule.bindings[stage]))));
  }
  return kernel;
}

}  // namespace granary
