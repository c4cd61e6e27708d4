// Turns wanted tasks into their results, running as few as it can: equal requests run once, and
// what a cache holds does not run at all. It knows nothing of what the bytes mean.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/cache.h"
#include "executor/executor.h"
#include "scheduler/farm.h"
#include "scheduler/job.h"
#include "support/error.h"
#include "support/timeline.h"

namespace granary {

// Where results are looked for and made, in this order. Any may be null, and all must outlive the
// scheduler.
struct Backends {
  Cache* store = nullptr;
  FarmOptions farm;
  Executor* pool = nullptr;
  bool writes_store = true;
};

using OnProgress = std::function<void(size_t done, size_t total)>;

// Called on the thread that calls Run. Either may be empty.
struct SchedulerCallbacks {
  // The store or the farm failed, and the scheduler carries on. Called at most once for each.
  std::function<void(std::string_view message)> warn;
  // Counts the distinct jobs of one Run.
  OnProgress progress;
};

// Not thread-safe.
class Scheduler {
 public:
  explicit Scheduler(const Backends& backends, SchedulerCallbacks callbacks = {});

  // One outcome for each job, in order. If a task fails or crashes, so does the call, with the
  // job's label; whatever had finished by then is still cached. The store never fails a call, nor
  // does the farm unless it is required.
  Result<std::vector<Outcome>> Run(const std::vector<Job>& jobs);

  // As Run, but a task that fails or crashes fails only the jobs that need it. For one part of a
  // larger piece of work, so `progress` is called instead of the scheduler's own.
  Result<std::vector<Result<Outcome>>> RunEach(const std::vector<Job>& jobs,
                                               const OnProgress& progress = {});

  // Gets each lookup, task and write. Whoever calls Run may add its own work.
  Timeline& timeline() { return timeline_; }

 private:
  class Call;

  void GiveUpStore(const Error& error);

  SchedulerCallbacks callbacks_;
  Cache* store_;
  bool writes_store_;
  Farm farm_;
  Executor* pool_;
  Timeline timeline_;
};

}  // namespace granary
