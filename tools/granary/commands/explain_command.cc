#include "tools/granary/commands/explain_command.h"

#include "cache/build_log.h"
#include "compiler/driver/forecast.h"
#include "report/json.h"
#include "report/tables.h"
#include "support/printable.h"

namespace granary {
namespace {

std::string Print(const Forecast& forecast, std::span<const Miss> misses) {
  const BuildRecord& build = forecast.misses;
  std::string text;
  for (size_t i = 0; i < misses.size(); ++i) {
    const LoggedKernel& nearest = misses[i].nearest;
    const std::string where = nearest.build ? Format(", against {} of {}", nearest.build->model,
                                                     FormatTime(nearest.build->end))
                                            : "";
    text += Printable(Format("{}: {} ({}{})", NodesOf(build.tasks[i]),
                             Describe(misses[i], build, build.tasks[i]), Name(misses[i].cause),
                             where)) +
            "\n";
  }
  return text + Format("{} for {}: {} of {} distinct kernels would be compiled\n",
                       Printable(build.model), build.target, misses.size(),
                       forecast.unique_kernels);
}

}  // namespace

Status RunExplain(const ExplainOptions& options) {
  const TaskProgram program = GRANARY_TRY(options.Programs());
  const ModelSource source = GRANARY_TRY(options.SourceOf(options.model, program));
  TaskOptions tasks = options.tasks;
  tasks.only_looks_up = true;
  const auto runner = GRANARY_TRY(TaskRunner::Create(tasks, program));
  const Forecast forecast = GRANARY_TRY(ForecastBuild(
      source, options.name.value_or(options.model.stem().string()), runner->scheduler()));

  KernelHistory history;
  if (!options.tasks.no_cache && !forecast.misses.tasks.empty())
    GRANARY_TRY(
        ReadLog(options.tasks.store, [&](const BuildRecord& build) { history.Add(build); }));
  std::vector<Miss> misses;
  for (const TaskRecord& kernel : forecast.misses.tasks)
    misses.push_back(history.Explain(forecast.misses, kernel));
  return PrintResult(options.is_json
                         ? JsonExplanation(forecast.misses, forecast.unique_kernels, misses)
                         : Print(forecast, misses));
}

}  // namespace granary
