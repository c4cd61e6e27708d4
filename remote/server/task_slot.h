// One of a server's jobs: a task process that stays warm, and that can be stopped in mid-task.
// Like a ProcessPool, it belongs to the thread that uses it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "executor/task_process.h"
#include "remote/task_program.h"

namespace granary {

class TaskSlot {
 public:
  explicit TaskSlot(TaskProgram program) : program_(std::move(program)) {}

  // Nothing if `should_stop`, which it asks now and then, made it kill the task.
  std::optional<Result<TaskOutput>> Run(std::string_view request,
                                        const std::function<bool()>& should_stop);

 private:
  Status Start(std::string_view request);

  TaskProgram program_;
  std::unique_ptr<TaskProcess> process_;
};

}  // namespace granary
