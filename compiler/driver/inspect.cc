#include "compiler/driver/inspect.h"

#include <utility>

#include "compiler/driver/jobs.h"
#include "compiler/graph/optimize.h"
#include "ir/graph/text.h"
#include "ir/text/reader.h"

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

}  // namespace

Result<std::string> Inspect(const ModelSource& source, View view, Scheduler& scheduler) {
  const std::string path = source.path.string();
  ImportedModel imported = GRANARY_TRY(ImportOnnx(source.path, source.dims, source.bound));
  const Function graph = Optimize(std::move(imported.function));
  if (view == View::kGraph) return Print(graph);

  const PlannedModel model =
      GRANARY_TRY(WithContext(path, PlanModel(graph, imported.output_names, source.target)));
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
