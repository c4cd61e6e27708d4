// What a command that compiles needs around its Scheduler: the store, the process pool and the
// progress bar. Making one starts no process and touches no store.
#pragma once

#include <filesystem>

#include "cache/local_store.h"
#include "executor/process_pool.h"
#include "scheduler/scheduler.h"
#include "tools/granary/console.h"

namespace granary {

// The flags that all such commands share.
struct TaskOptions {
  StoreOptions store;
  bool no_cache = false;
  int jobs = 1;
};

// ../libexec/granary/granary-task, from the running program's real folder. If it is not there, the
// first task to run says so.
std::filesystem::path InstalledTaskProgram();

class TaskRunner {
 public:
  explicit TaskRunner(const TaskOptions& options,
                      std::filesystem::path task_program = InstalledTaskProgram());

  Scheduler& scheduler() { return scheduler_; }

 private:
  ProgressBar progress_;
  LocalStore store_;
  ProcessPool pool_;
  Scheduler scheduler_;
};

}  // namespace granary
