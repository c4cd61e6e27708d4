// What a command that compiles needs around its Scheduler: the store, the farm, the process pool
// and the progress bar. Making one starts no process, touches no store and calls no server.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "cache/local_store.h"
#include "executor/process_pool.h"
#include "remote/client/client.h"
#include "scheduler/scheduler.h"
#include "tools/granary/console.h"

namespace granary {

// The flags that all such commands share. None changes what is compiled.
struct TaskOptions {
  StoreOptions store;
  bool no_cache = false;
  int jobs = 1;
  RemoteOptions remote;
  bool no_remote_upload = false;
  bool remote_required = false;
};

// ../libexec/granary/granary-task, from the running program's real folder. If it is not there, the
// first task to run says so.
TaskProgram InstalledTaskProgram();

class TaskRunner {
 public:
  static Result<std::unique_ptr<TaskRunner>> Create(
      const TaskOptions& options, const TaskProgram& program = InstalledTaskProgram());

  Scheduler& scheduler() { return *scheduler_; }
  ProgressBar& progress() { return progress_; }

 private:
  TaskRunner();

  ProgressBar progress_;
  std::unique_ptr<Cache> store_;
  RemoteClient remote_;
  std::unique_ptr<ProcessPool> pool_;
  std::optional<Scheduler> scheduler_;
};

}  // namespace granary
