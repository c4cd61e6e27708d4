#include "compiler/driver/inspect.h"

#include <utility>

#include "compiler/driver/jobs.h"
#include "compiler/driver/model_build.h"
#include "compiler/passes/optimize.h"
#include "ir/graph/text.h"
#include "ir/text/token_reader.h"

namespace granary {
namespace {

std::vector<TaskStage> StagesUpTo(View view) {
  std::vector<TaskStage> stages;
  if (view >= View::kTensors) stages.push_back(TaskStage::kLower);
  if (view >= View::kLoops) stages.push_back(TaskStage::kSchedule);
  if (view == View::kLlvm) stages.push_back(TaskStage::kListLlvm);
  if (view == View::kAssembly) stages.push_back(TaskStage::kListAssembly);
  return stages;
}

std::string Counted(size_t count, std::string_view noun) {
  return Format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string PrintRegions(const PlannedModel& model) {
  std::string text;
  for (size_t number = 0; const RegionSummary& region : model.regions) {
    text += Format("region {} on {}{}: {}, {}, {}\n", number++, region.back_end,
                   region.owner.empty() ? "" : ", in " + Quote(region.owner),
                   Counted(region.node_count, "node"), Counted(region.input_count, "input"),
                   Counted(region.output_count, "output"));
    for (const std::string& reason : region.reasons) text += Format("  {}\n", reason);
  }
  if (const size_t steps = model.plan.setup_steps.size(); steps > 0)
    text += Format("at load, the host derives weights in {}\n", Counted(steps, "step"));
  return text;
}

}  // namespace

Result<std::string> Inspect(const ModelSource& source, View view, Scheduler& scheduler) {
  const std::string path = source.path.string();
  ImportedModel imported = GRANARY_TRY(source.Import());
  if (view == View::kGraph) {
    return imported.files.IfUnchanged<std::string>(
        Print(Optimize(std::move(imported.function), source.target)));
  }

  const PlannedModel model = GRANARY_TRY(OptimizeAndPlan(std::move(imported), source));
  if (view == View::kRegions) return PrintRegions(model);
  std::vector<Outcome> outcomes;
  if (view != View::kKernels) {
    outcomes = GRANARY_TRY(
        WithContext(path, scheduler.Run(KernelJobs(source, model.kernels, StagesUpTo(view)))));
  }
  std::string text;
  for (size_t i = 0; i < model.kernels.size(); ++i) {
    const PlannedKernel& kernel = model.kernels[i];
    text += Format("{} kernel {}, {}, for {}\n{}\n", view == View::kLlvm ? ";" : "//", i,
                   Print(kernel.variant), Quote(kernel.origin),
                   view == View::kKernels ? kernel.encoding : outcomes[i].result);
  }
  return text;
}

}  // namespace granary
