// One running task program, seen from its parent. It runs one task at a time, and is killed
// when this object is destroyed.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "executor/executor.h"
#include "support/child_process.h"
#include "support/descriptor.h"
#include "support/error.h"

namespace granary {

class TaskProcess {
 public:
  // `arguments` come before those of ServeTasks.
  static Result<std::unique_ptr<TaskProcess>> Spawn(
      const std::filesystem::path& program, std::vector<std::string> arguments,
      ChildProcess::Environment environment = ChildProcess::Environment::kEmpty);

  TaskProcess(ChildProcess child, Descriptor&& printed);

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
};

}  // namespace granary
