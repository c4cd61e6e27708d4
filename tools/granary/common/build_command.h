// What `compile` and `batch` have in common: running tasks, and saying what they did.
#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "compiler/driver/build_summary.h"
#include "support/file.h"
#include "tools/granary/common/model_options.h"

namespace granary {

class BuildCommand {
 public:
  // Fails if the report or the trace cannot be written, before any output is touched. `name` is for
  // a server's log.
  static Result<BuildCommand> Start(const BuildOptions& options, const std::string& name,
                                    const TaskProgram& program);

  TaskRunner& runner() { return *runner_; }
  void Log(const std::string& name, const std::string& target, const Result<BuildSummary>& build);

  // Writes the trace, and the report with the fields of `more` at its end. Returns a line such as
  // "56 kernels, 27 distinct: 24 from the cache (4 remote), 3 compiled, in 0.21 s".
  Result<std::string> Finish(const KernelCounts& counts, const nlohmann::ordered_json& more = {});

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::unique_ptr<TaskRunner> runner_;
  std::optional<PendingFile> report_;
  std::optional<PendingFile> trace_;
};

// A file that is written beside the model's. It may be inside `output_folder`, which need not exist
// yet.
Result<PendingFile> StartFile(const std::filesystem::path& path,
                              const std::filesystem::path& output_folder);

// What a report holds under "kernels".
nlohmann::ordered_json Report(const KernelCounts& counts);

}  // namespace granary
