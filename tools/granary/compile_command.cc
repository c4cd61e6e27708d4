#include "tools/granary/compile_command.h"

#include <chrono>
#include <nlohmann/json.hpp>

#include "compiler/driver/compile.h"
#include "support/file.h"

namespace granary {
namespace {

constexpr int kReportVersion = 1;

std::string Report(const KernelCounts& counts, double seconds) {
  const nlohmann::ordered_json report{{"version", kReportVersion},
                                      {"kernels",
                                       {{"total", counts.total},
                                        {"unique", counts.unique},
                                        {"local_hits", counts.local_hits},
                                        {"remote_hits", 0},
                                        {"compiled_locally", counts.compiled_locally},
                                        {"compiled_remotely", 0}}},
                                      {"seconds", seconds},
                                      {"seconds_saved", counts.seconds_saved}};
  return report.dump(2) + "\n";
}

}  // namespace

Status RunCompile(const CompileOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  const ModelSource source = GRANARY_TRY(options.SourceOf(options.model));
  const std::string name = options.name.value_or(options.model.stem().string());
  const KernelCounts counts =
      GRANARY_TRY(Compile(source, name, options.folder, TaskRunner(options.tasks).scheduler()));
  const double seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();

  if (!options.report.empty()) GRANARY_TRY(WriteFile(options.report, Report(counts, seconds)));
  return PrintResult(
      Format("{} for {}: {} kernels, {} distinct: {} from the cache, {} compiled, in {:.2f} s\n",
             name, source.target.name, counts.total, counts.unique, counts.local_hits,
             counts.compiled_locally, seconds));
}

}  // namespace granary
