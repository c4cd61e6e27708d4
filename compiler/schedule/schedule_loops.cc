#include "compiler/schedule/schedule_loops.h"

#include "compiler/schedule/common/build_loops.h"
#include "compiler/schedule/cpu/cpu_rule.h"
#include "compiler/schedule/gpu/build_gpu_loops.h"
#include "compiler/schedule/gpu/gpu_rule.h"
#include "compiler/schedule/space/search_space.h"

namespace granary {

Result<LoopKernel> ScheduleLoops(const TensorProgram& program, const Variant& variant,
                                 const Target& target) {
  if (variant.tuning.empty()) {
    const auto build = [&](const auto& schedule) { return BuildLoops(program, schedule); };
    return target.IsGpu() ? GpuRuleSchedule(program, variant, target).and_then(build)
                          : CpuRuleSchedule(program, variant, target).and_then(build);
  }
  const SearchSpace space = GRANARY_TRY(SearchSpace::Of(program, variant.precision, target));
  return space.LoopsAt(GRANARY_TRY(space.At(GRANARY_TRY(ParseChoices(variant.tuning)))), variant);
}

}  // namespace granary
