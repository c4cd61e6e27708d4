// A TaskProcess is one running task program, seen from its parent. It runs one task at a time, and
// destroying the object kills it.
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

// Checks that the executables are still those whose digests are in the results' keys. Either check
// may be empty.
struct ProgramChecks {
  // Called before and after the program starts. From then on, the kernel keeps its code unchanged.
  std::function<Status()> program;
  // Called after each task, to check the programs that tasks start, such as ptxas.
  std::function<Status()> helpers;
};

class TaskProcess {
 public:
  // Starts the program, with `arguments` before those that ServeTasks reads.
  static Result<std::unique_ptr<TaskProcess>> Spawn(
      const std::filesystem::path& program, std::vector<std::string> arguments,
      ChildProcess::Environment environment = ChildProcess::Environment::kEmpty,
      ProgramChecks checks = {});

  TaskProcess(ChildProcess child, Descriptor&& printed, ProgramChecks checks);

  // StartTask sends a request, and FinishTask waits for its result. If the process dies, they fail
  // with how it ended and the last text that it printed.
  Status StartTask(std::string_view request);
  Result<TaskOutput> FinishTask();

  // Returns a descriptor that becomes readable when FinishTask has something to report.
  int Channel() const { return child_.Channel(); }

  // Returns whether the process can take another task. Call it only between tasks.
  bool IsAlive() const;

 private:
  std::unexpected<Error> Crashed();

  ChildProcess child_;
  // Holds its stdout and stderr in a memory file, which unlike a pipe never fills.
  Descriptor printed_;
  ProgramChecks checks_;
};

}  // namespace granary
