// Runs tasks of the build log again, with no cache, to learn what the caches ought to hold.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cache/build_record.h"
#include "cache/cache.h"
#include "executor/executor.h"

namespace granary {

struct LoggedTask {
  std::shared_ptr<const BuildRecord> build;  // By the program that `pool` runs.
  size_t index;                              // Of a task whose input is in the record.
};

struct Recompiled {
  std::string label;
  bool is_stage;  // Only a local store holds those.
  CacheEntry entry;
};

// The result of each task and of each of its stages, once each.
Result<std::vector<Recompiled>> Recompile(std::span<const LoggedTask> tasks, Executor& pool);

}  // namespace granary
