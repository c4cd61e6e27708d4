// One running task program, seen from its parent. It runs one task at a time, and is killed
// when this object is destroyed.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "executor/executor.h"
#include "support/child_process.h"
#include "support/descriptor.h"
#include "support/error.h"

namespace granary {

// Says whether files are still the ones that results are keyed by. Any may be left out.
struct ProgramChecks {
  // Asked before and after the program starts. From then on the kernel keeps its code as it is.
  std::function<Status()> program;
  // Asked after each task, for the programs that tasks start.
  std::function<Status()> helpers;
};

class TaskProcess {
 public:
  // `arguments` come before those of ServeTasks.
  static Result<std::unique_ptr<TaskProcess>> Spawn(
      const std::filesystem::path& program, std::vector<std::string> arguments,
      ChildProcess::Environment environment = ChildProcess::Environment::kEmpty,
      ProgramChecks checks = {});

  TaskProcess(ChildProcess child, Descriptor&& printed, ProgramChecks checks);

  // If the process dies, these fail with the way it ended and the last that the task printed.
  Status StartTask(std::string_view request);
  Result<TaskOutput> FinishTask();

  // Becomes readable when FinishTask has something to report.
  int Channel() const { return child_.Channel(); }

  // Between tasks: whether the process is still there to take another.
  bool IsAlive() const;

 private:
  std::unexpected<Error> Crashed();

  ChildProcess child_;
  Descriptor printed_;  // Its stdout and stderr: a file in memory, which unlike a pipe never fills.
  ProgramChecks checks_;
};

}  // namespace granary
