// One running task program, seen from its parent. It runs one task at a time, with an empty
// environment, and is killed when this object is destroyed.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "executor/executor.h"
#include "support/descriptor.h"
#include "support/error.h"

namespace granary {

class TaskProcess {
 public:
  // `arguments` come before those of ServeTasks.
  static Result<std::unique_ptr<TaskProcess>> Spawn(const std::filesystem::path& program,
                                                    std::vector<std::string> arguments);

  TaskProcess(pid_t id, Descriptor channel, Descriptor printed);
  TaskProcess(const TaskProcess&) = delete;
  TaskProcess& operator=(const TaskProcess&) = delete;
  ~TaskProcess();

  // If the process dies, these fail with the way it ended and the last that the task printed.
  Status StartTask(std::string_view request);
  Result<TaskOutput> FinishTask();

  // Becomes readable when FinishTask has something to report.
  int Channel() const { return *channel_; }

  // Between tasks: whether the process is still there to take another.
  bool IsAlive() const;

 private:
  int KillAndWait();
  std::unexpected<Error> Crashed();

  pid_t id_;  // Zero once it has been waited for.
  Descriptor channel_;
  Descriptor printed_;  // Its stdout and stderr: a file in memory, which unlike a pipe never fills.
};

}  // namespace granary
