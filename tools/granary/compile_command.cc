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

// Before anything is compiled, so that a report that cannot be written leaves the outputs alone.
Result<PendingFile> StartReport(const CompileOptions& options) {
  std::error_code unreadable;
  const auto resolve = [&](const std::filesystem::path& path) {
    return std::filesystem::absolute(path, unreadable).lexically_normal();
  };
  if (std::filesystem::is_directory(options.report, unreadable)) {
    return Fail("cannot write {}: it is a folder", options.report.string());
  }
  // Compiling would make the output folder, and those above it.
  const std::filesystem::path parent = resolve(options.report).remove_filename();
  if ((resolve(options.folder) / "").native().starts_with(parent.native()))
    GRANARY_TRY(MakeFolder(parent));
  return PendingFile::Create(options.report);
}

}  // namespace

Status RunCompile(const CompileOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  const ModelSource source = GRANARY_TRY(options.SourceOf(options.model));
  const std::string name = options.name.value_or(options.model.stem().string());
  std::optional<PendingFile> report;
  if (!options.report.empty()) report.emplace(GRANARY_TRY(StartReport(options)));
  const KernelCounts counts =
      GRANARY_TRY(Compile(source, name, options.folder, TaskRunner(options.tasks).scheduler()));
  const double seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();

  if (report) {
    GRANARY_TRY(report->Append(Report(counts, seconds)));
    GRANARY_TRY(report->Commit());
  }
  return PrintResult(
      Format("{} for {}: {} kernels, {} distinct: {} from the cache, {} compiled, in {:.2f} s\n",
             name, source.target.name, counts.total, counts.unique, counts.local_hits,
             counts.compiled_locally, seconds));
}

}  // namespace granary
