// A ProcessPool runs tasks on this machine, in child processes that are reused from one task to the
// next. A crash costs only the task that was running. The program's `main` must call ServeTasks.
//
// It is not thread-safe. The children die with the pool, and with the thread that started them.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "executor/executor.h"
#include "executor/task_process.h"

namespace granary {

class ProcessPool final : public Executor {
 public:
  // The constructor starts nothing. A process is spawned only when a task finds none idle.
  ProcessPool(std::filesystem::path program, int max_processes,
              std::vector<std::string> arguments = {}, ProgramChecks checks = {});
  ~ProcessPool() override;

  void Run(std::span<const std::string_view> requests, const OnDone& on_done) override;

 private:
  Result<std::unique_ptr<TaskProcess>> Start(std::string_view request);

  std::filesystem::path program_;
  std::vector<std::string> arguments_;
  ProgramChecks checks_;
  size_t max_processes_;
  std::vector<std::unique_ptr<TaskProcess>> idle_;
};

}  // namespace granary
