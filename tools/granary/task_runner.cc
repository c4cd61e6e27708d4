#include "tools/granary/task_runner.h"

#include <unistd.h>

#include <utility>

namespace granary {
namespace {

SchedulerCallbacks ReportThrough(ProgressBar& progress) {
  return {
      .warn =
          [&progress](std::string_view message) {
            progress.Erase();
            PrintWarning(message);
          },
      .progress = [&progress](size_t done, size_t total) { progress.Show(done, total); },
  };
}

}  // namespace

std::filesystem::path InstalledTaskProgram() {
  std::error_code ignored;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", ignored);
  // Without /proc this is a path that does not exist, never one under the working folder.
  return "/" / program.parent_path().parent_path() / "libexec/granary/granary-task";
}

TaskRunner::TaskRunner(const TaskOptions& options, std::filesystem::path task_program)
    : progress_(STDERR_FILENO),
      store_(options.store),
      pool_(std::move(task_program), options.jobs),
      scheduler_(pool_, options.no_cache ? nullptr : &store_, ReportThrough(progress_)) {}

}  // namespace granary
