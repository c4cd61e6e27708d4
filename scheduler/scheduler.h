// Turns wanted tasks into their results, running as few as it can: equal requests run once, and
// what the cache holds does not run at all. It knows nothing of what the bytes mean.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/cache.h"
#include "executor/executor.h"
#include "support/error.h"

namespace granary {

// Builds one stage's request from the result of the stage before. The first gets an empty view.
using Stage = std::function<std::string(std::string_view previous_result)>;

struct Job {
  std::string request;  // The whole task. Its key is the SHA-256 of these bytes.
  std::string label;    // Names the job in an error.
  double cost = 0;      // In any unit: the costliest starts first.

  // Another way to the same result, taken after a miss: each stage is a task with a key of its own,
  // so that jobs share the stages they have in common. If there are none, `request` itself runs.
  std::vector<Stage> stages;
};

// A job counts as compiled exactly when its last stage ran in the call that returned it.
enum class Source { kLocalHit, kCompiledLocally };

struct Outcome {
  std::string result;
  Source source = Source::kLocalHit;
  double seconds = 0;  // That all its stages took, whenever they ran.
};

// Called on the thread that calls Run. Either may be empty.
struct SchedulerCallbacks {
  // The cache failed, and the scheduler carries on without it. Called at most once.
  std::function<void(std::string_view message)> warn;
  // Counts the distinct jobs of one Run.
  std::function<void(size_t done, size_t total)> progress;
};

// Not thread-safe.
class Scheduler {
 public:
  // Both must outlive the scheduler. `cache` may be null.
  Scheduler(Executor& executor, Cache* cache, SchedulerCallbacks callbacks = {});

  // One outcome for each job, in order. If a task fails or crashes, so does the call, with the
  // job's label; whatever had finished by then is still cached. The cache never fails a call.
  Result<std::vector<Outcome>> Run(const std::vector<Job>& jobs);

 private:
  class Call;

  void GiveUpCache(const Error& error);

  Executor& executor_;
  Cache* cache_;
  SchedulerCallbacks callbacks_;
};

}  // namespace granary
