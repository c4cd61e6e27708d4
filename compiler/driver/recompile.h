// Runs tasks from the build log again with no cache, so that `granary cache audit` can compare the
// results with what the caches hold.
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
  std::shared_ptr<const BuildRecord> build;  // Its build id must be that of the executor.
  size_t index;                              // A task whose input the record holds.
};

struct Recompiled {
  std::string label;
  bool is_stage;  // Whether it is one stage of a kernel, which only a local store holds.
  CacheEntry entry;
};

// Returns the result of each task, and of each distinct stage. Fails if any task does.
Result<std::vector<Recompiled>> Recompile(std::span<const LoggedTask> tasks, Executor& pool);

}  // namespace granary
