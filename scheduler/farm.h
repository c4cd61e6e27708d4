// The scheduler's dealings with other machines, which see only whole jobs.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "cache/cache.h"
#include "executor/executor.h"
#include "scheduler/job.h"

namespace granary {

struct FarmOptions {
  Cache* cache = nullptr;
  Executor* executor = nullptr;
  bool uploads = true;        // What is compiled locally goes to the cache.
  bool is_one_server = true;  // Or else what the executor compiles goes to the cache too.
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
  // For an outcome that `on_found` got.
  bool CacheLacks(Source source) const {
    return source == Source::kCompiledRemotely && !options_.is_one_server;
  }
  Status Share(std::span<const CacheEntry> entries);

 private:
  Result<std::vector<size_t>> LookUp(std::span<const Job* const> jobs, const OnFound& on_found);
  Status Tolerate(const Error& error, std::string_view consequence);

  FarmOptions options_;
  std::function<void(std::string_view message)> warn_;
};

}  // namespace granary
