#include "tools/granary/compile_command.h"

#include <chrono>

#include "compiler/driver/compile.h"
#include "tools/granary/report.h"

namespace granary {

Status RunCompile(const CompileOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  const ModelSource source = GRANARY_TRY(options.SourceOf(options.model));
  const std::string name = options.name.value_or(options.model.stem().string());
  std::optional<PendingFile> report;
  if (!options.report.empty())
    report.emplace(GRANARY_TRY(StartReport(options.report, options.folder)));
  const KernelCounts counts = GRANARY_TRY(Compile(
      source, name, options.folder, GRANARY_TRY(TaskRunner::Create(options.tasks))->scheduler()));
  const double seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();

  if (report) {
    GRANARY_TRY(report->Append(Report(counts, seconds).dump(2) + "\n"));
    GRANARY_TRY(report->Commit());
  }
  return PrintResult(Format("{} for {}: {}\n", name, source.target.name, Summary(counts, seconds)));
}

}  // namespace granary
