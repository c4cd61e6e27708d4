// Runs a server's tasks in the order of their arrival, and caches their results. Each submission is
// an operation of its own, but concurrent operations for one action share a single run. It is
// thread-safe.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "executor/executor.h"
#include "remote/server/storage.h"

namespace granary {

struct QueuedTask {
  SizedDigest action;
  SizedDigest request;
  std::chrono::milliseconds timeout;
  bool skips_cache = false;
  bool is_cacheable = true;
};

// Returns a name that cannot be guessed, so that only clients who were told it can cancel the
// operation.
std::string NewOperationName();

class ExecutionQueue {
 public:
  // Called once, on any thread, with no lock held.
  using OnEnd = std::function<void(const reapi::ExecuteResponse& response)>;

  // These too are called on any thread, with no lock held.
  struct BundleCallbacks {
    std::function<void(size_t index, const reapi::ExecuteResponse& response)> on_task_end;
    std::function<reapi::ExecuteResponse()> combine;
  };

  // Each job calls `make_executor` once, on its own thread.
  ExecutionQueue(const Storage& storage, int jobs,
                 const std::function<std::unique_ptr<Executor>()>& make_executor);
  ~ExecutionQueue() { Stop({}); }

  // Queues the task as the operation `name`. Fails if the queue is full or has stopped.
  Status Submit(const std::string& name, const QueuedTask& task, OnEnd on_end);
  // Queues several tasks as one operation, to run side by side and be cached one by one. As each
  // ends, `on_task_end` gets its index and its response. After the last, the operation ends with
  // what `combine` returns.
  Status SubmitBundle(const std::string& name, const SizedDigest& action,
                      std::span<const QueuedTask> tasks, BundleCallbacks callbacks, OnEnd on_end);
  // Calls `on_end` when the operation ends, or at once if it has. Returns its action, or nothing if
  // the operation is unknown or ended long ago.
  std::optional<SizedDigest> Watch(const std::string& name, OnEnd on_end);
  // Cancels an operation, and its run unless another operation shares that. Returns false if the
  // operation is unknown.
  bool Cancel(const std::string& name);

  // Returns how many tasks wait for a job.
  size_t Depth() const;

  // Ends every operation: those that wait at once, and those that run after at most `grace`.
  void Stop(std::chrono::milliseconds grace);

 private:
  using Clock = std::chrono::steady_clock;
  using Callbacks = std::vector<std::function<void()>>;

  struct Run {
    QueuedTask task;
    std::set<std::string> operations;
    std::atomic<bool> is_cancelled = false;
  };

  struct Operation {
    SizedDigest action;
    bool has_ended = false;
    std::shared_ptr<Run> run;        // Null for a bundle, and once it has ended.
    std::vector<std::string> parts;  // The operations of a bundle's tasks.
    bool is_hit = false;             // It gets the result of a run that another operation started.
    std::vector<OnEnd> watchers;
    reapi::ExecuteResponse response;
  };

  void Work(Executor& executor);
  reapi::ExecuteResponse Perform(const QueuedTask& task, const Run& run, Executor& executor) const;
  void Finish(Run& run, const reapi::ExecuteResponse& response);
  void EndBundle(const std::string& name, const reapi::ExecuteResponse& response);
  // The caller of the rest holds `mutex_`.
  Status CheckRoom(size_t tasks) const;
  void Enqueue(const std::string& name, const QueuedTask& task, OnEnd on_end);
  bool Cancel(const std::string& name, Callbacks& callbacks);
  void End(const std::string& name, const reapi::ExecuteResponse& response, Callbacks& callbacks);
  void Retire(const Run& run);

  const Storage& storage_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::shared_ptr<Run>> waiting_;
  std::map<SizedDigest, std::shared_ptr<Run>> in_flight_;  // By action.
  std::map<std::string, Operation> operations_;
  std::deque<std::string> ended_;  // The oldest first.
  bool has_stopped_ = false;
  std::atomic<Clock::time_point> kill_time_ = Clock::time_point::max();
  std::vector<std::jthread> workers_;
};

}  // namespace granary
