// The Farm is the scheduler's use of a remote cache and a remote executor. They see only whole
// jobs, never their stages.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "cache/cache.h"
#include "executor/executor.h"
#include "scheduler/job.h"

namespace granary {

// The cache and the executor are not owned, and either may be null.
struct FarmOptions {
  Cache* cache = nullptr;
  Executor* executor = nullptr;
  bool uploads = true;        // Whether what is compiled here is uploaded to the cache.
  bool is_one_server = true;  // If false, what the executor compiles is uploaded to the cache too.
  bool is_required = false;   // A failure is an error, instead of a warning.
};

class Farm {
 public:
  using OnFound = std::function<void(size_t index, Outcome outcome)>;
  using OnFailed = std::function<Executor::Next(size_t index, const Error& error)>;

  // `warn` is called at most once.
  Farm(const FarmOptions& options, std::function<void(std::string_view message)> warn)
      : options_(options), warn_(std::move(warn)) {}

  // Calls `on_found` for each job that the cache has or the executor runs, and `on_failed` for each
  // that a required executor cannot run.
  Status Obtain(std::span<const Job* const> jobs, const OnFound& on_found,
                const OnFailed& on_failed);
  // Returns whether an outcome that `on_found` received still needs uploading to the cache.
  bool CacheLacks(Source source) const {
    return source == Source::kCompiledRemotely && !options_.is_one_server;
  }
  // Writes entries to the cache, if uploads are on. A failure turns them off and warns, or is
  // returned if the farm is required.
  Status Upload(std::span<const CacheEntry> entries);

 private:
  Result<std::vector<size_t>> LookUp(std::span<const Job* const> jobs, const OnFound& on_found);
  Status WarnOrFail(const Error& error, std::string_view consequence);

  FarmOptions options_;
  std::function<void(std::string_view message)> warn_;
};

}  // namespace granary
