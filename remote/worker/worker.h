// Runs tasks for a BuildGrid cluster, through the Remote Workers API. See docs/cluster.md.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "executor/executor.h"
#include "remote/client/options.h"
#include "remote/task_program.h"

namespace granary {

struct WorkerOptions {
  std::string url;
  ConnectionOptions connection;
  std::map<std::string, std::string> platform;
  int jobs = 1;
  std::string measures;         // `cpu` or `gpu` for a measuring worker, and otherwise empty.
  std::filesystem::path ptxas;  // If empty, any that is on the PATH.
};

// What a worker needs from the program around it. The functions are called from many threads.
struct WorkerHost {
  TaskProgram program;  // An action that names any other is refused.
  // Called once for each job.
  std::function<std::unique_ptr<Executor>()> make_executor;
  std::function<void()> on_joined;  // Called once, when every job has a session.
  std::function<void(std::string_view message)> warn;
};

// Works until `drain` is requested, and then finishes the tasks that it was given. Fails if the
// server cannot be joined at first, or refuses the worker later; any other outage is waited out.
Status Work(const WorkerOptions& options, const WorkerHost& host, const std::stop_token& drain);

}  // namespace granary
