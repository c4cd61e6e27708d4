#include "compiler/schedule/cpu/cpu_rule.h"

#include <map>

#include "compiler/lower/softmax_sum.h"
#include "compiler/schedule/common/build_loops.h"
#include "compiler/schedule/common/nest.h"
#include "compiler/schedule/common/stages.h"
#include "compiler/schedule/cpu/attention_rule.h"
#include "compiler/schedule/cpu/tiling_rule.h"

namespace granary {
namespace {

Result<Schedule> ChooseSchedule(const TensorProgram& program, const Variant& given,
                                const Target& target) {
  GRANARY_TRY(CheckSchedulable(program));
  if (HasHybrid(program)) {
    return Schedule{.variant = {std::vector<Panels>(program.ParameterCount())}};
  }
  return TileForCpu(program, PlaceForCpu(program), given, target);
}

}  // namespace

Schedule PlaceForCpu(const TensorProgram& program, const PlacementChooser& chooser) {
  return HasSoftmaxSum(program) ? PlaceAttention(program) : PlaceStages(program, chooser);
}

Result<Schedule> TileForCpu(const TensorProgram& program, Schedule schedule, const Variant& given,
                            const Target& target) {
  Schedule placed = schedule;
  placed.variant = given;
  GRANARY_TRY(StartLoops(program, placed));
  const Stages stages(program, placed);

  std::map<size_t, Panels> panels;
  for (size_t stage = 0; stage < program.operations.size(); ++stage) {
    if (stages[stage].IsPlaceholder()) continue;
    if (!HasNest(placed.stages[stage].placement)) continue;
    if (HoldsAttention(stages, stage)) {
      const std::optional<AttentionView> view = AttentionView::Of(stages, stage);
      if (!view) return Fail("the softmax weights in {} are not attention's", stages[stage].name);
      schedule.attention = ChooseAttentionTiling(*view, target);
    } else {
      const auto& [tiling, product] = ChooseTiling(stages, stage, target);
      schedule.stages[stage].tiling = tiling;
      for (const auto& [parameter, interleave] : product.value_or(ProductFacts{}).interleaves)
        panels[parameter] = {tiling.columns, interleave};
    }
    schedule.stages[stage].tiling.is_parallel =
        StepsUpTo(program, stage).AsInteger().value_or(kParallelSteps) >= kParallelSteps;
  }
  for (size_t stage = 0; stage < program.operations.size(); ++stage) {
    if (stages[stage].IsPlaceholder()) schedule.variant.panels.push_back(panels[stage]);
  }
  return schedule;
}

Result<Schedule> CpuRuleSchedule(const TensorProgram& program, const Variant& variant,
                                 const Target& target) {
  Schedule schedule = GRANARY_TRY(ChooseSchedule(program, variant, target));
  if (variant.panels.size() != schedule.variant.panels.size()) {
    return Fail("the variant does not suit the kernel's parameters");
  }
  schedule.variant = variant;
  return schedule;
}

Result<Variant> CpuRuleVariant(const TensorProgram& program, const Target& target) {
  return GRANARY_TRY(ChooseSchedule(program, {}, target)).variant;
}

}  // namespace granary
