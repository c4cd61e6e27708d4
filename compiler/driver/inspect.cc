#include "compiler/driver/inspect.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include <variant>

#include "compiler/driver/jobs.h"
#include "compiler/driver/model_build.h"
#include "compiler/pipeline/pipeline.h"
#include "ir/graph/text.h"
#include "ir/text/token_reader.h"
#include "scheduler/scheduler.h"

namespace granary {
namespace {

constexpr std::string_view kImport = "import";

std::string Counted(size_t count, std::string_view noun) {
  return Format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string PrintRegions(const PipelineState& state) {
  const Plan& plan = std::get<PlannedModel>(state.ir).plan;
  std::string text;
  for (size_t number = 0; const RegionSummary& region : state.regions) {
    text += Format("region {} on {}{}: {}, {}, {}\n", number++, region.back_end,
                   region.owner.empty() ? "" : ", in " + Quote(region.owner),
                   Counted(region.node_count, "node"), Counted(region.input_count, "input"),
                   Counted(region.output_count, "output"));
    for (const std::string& reason : region.reasons) text += Format("  {}\n", reason);
  }
  if (const size_t steps = plan.setup_steps.size(); steps > 0)
    text += Format("at load, the host derives weights in {}\n", Counted(steps, "step"));
  return text;
}

Result<PipelineState> ImportAndRun(const ModelSource& source, const PassControls& controls = {}) {
  return RunPasses(GRANARY_TRY(source.Import()), source, controls);
}

// Prints what `stages` make of each kernel, or the kernel itself if there are none. `comment`
// starts a comment in that text.
Result<std::string> PrintKernels(const ModelSource& source, const std::vector<TaskStage>& stages,
                                 Scheduler& scheduler, std::string_view comment = "//") {
  const PlannedModel model = GRANARY_TRY(OptimizeAndPlan(GRANARY_TRY(source.Import()), source));
  std::vector<Outcome> outcomes;
  if (!stages.empty()) {
    outcomes = GRANARY_TRY(WithContext(source.path.string(),
                                       scheduler.Run(KernelJobs(source, model.kernels, stages))));
  }
  std::string text;
  for (size_t i = 0; i < model.kernels.size(); ++i) {
    const PlannedKernel& kernel = model.kernels[i];
    text += Format("{} kernel {}, {}, for {}\n{}\n", comment, i, Print(kernel.variant),
                   Quote(kernel.origin), stages.empty() ? kernel.encoding : outcomes[i].result);
  }
  return text;
}

std::string ProfileLine(const PassRun& pass, std::string_view size, size_t name_width) {
  using Milliseconds = std::chrono::duration<double, std::milli>;
  const std::string time =
      pass.time ? Format("{:.3f} ms", Milliseconds(*pass.time).count()) : "skipped";
  return Format("{:<{}} {:>12} {:>14}\n", pass.name, name_width, time, size);
}

}  // namespace

Result<std::string> Inspect(const ModelSource& source, View view, Scheduler& scheduler) {
  using enum TaskStage;
  switch (view) {
    case View::kGraph:
      return InspectAfter(source, kLastOptimization);
    case View::kRegions:
      return PrintRegions(GRANARY_TRY(ImportAndRun(source)));
    case View::kPlan:
      return Print(GRANARY_TRY(ImportAndRun(source)));
    case View::kKernels:
      return PrintKernels(source, {}, scheduler);
    case View::kTensors:
      return PrintKernels(source, {kLower}, scheduler);
    case View::kLoops:
      return PrintKernels(source, {kLower, kSchedule}, scheduler);
    case View::kLlvm:
      return PrintKernels(source, {kLower, kSchedule, kListLlvm}, scheduler, ";");
    case View::kAssembly:
      return PrintKernels(source, {kLower, kSchedule, kListAssembly}, scheduler);
  }
  std::unreachable();
}

std::vector<std::string_view> InspectablePasses() {
  std::vector<std::string_view> names = PassNames();
  names.insert(names.begin(), kImport);
  return names;
}

Result<std::string> InspectAfter(const ModelSource& source, std::string_view pass) {
  ImportedModel imported = GRANARY_TRY(source.Import());
  // Printing a constant may read the model's files, so they are checked afterwards.
  const InputFiles files = imported.files;
  if (pass == kImport) return files.IfUnchanged<std::string>(Print(imported.function));
  const PipelineState state =
      GRANARY_TRY(RunPasses(std::move(imported), source, {.stop_after = pass}));
  return files.IfUnchanged<std::string>(Print(state));
}

Result<std::string> ProfilePasses(const ModelSource& source) {
  size_t width = 0;
  for (const std::string_view name : InspectablePasses()) width = std::max(width, name.size());
  const auto start = std::chrono::steady_clock::now();
  ImportedModel imported = GRANARY_TRY(source.Import());
  const PassRun import{kImport, std::chrono::steady_clock::now() - start};
  std::string text = ProfileLine(import, Counted(CountNodes(imported.function), "node"), width);
  const auto observe = [&](const PassRun& pass, const PipelineState& after) {
    const bool is_plan = std::holds_alternative<PlannedModel>(after.ir);
    text += ProfileLine(pass, Counted(CountNodes(after), is_plan ? "step" : "node"), width);
  };
  GRANARY_TRY(RunPasses(std::move(imported), source, {.observe = observe}));
  return text;
}

}  // namespace granary
