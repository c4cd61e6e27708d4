// The tuning records that an organisation shares through its remote cache. Each has an entry of its
// own, for its kernel, target, processor and number of threads.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "cache/cache.h"
#include "compiler/tune/workloads.h"

namespace granary {

struct SharedRecords {
  // Returns the records that anyone has published for these kernels. One that is damaged, is not
  // what its entry should hold, or no longer fits its kernel is left out, with a warning.
  Result<TuningRecords> Fetch() const;

  // Publishes those of `own` that are for these kernels, this processor and these threads. One
  // replaces an entry only if its key is in `measured`. Returns their number,
  // which is 0 if the cache takes no results from this client.
  Result<size_t> Publish(const TuningRecords& own, const std::set<RecordKey>& measured) const;

  Cache& cache;
  const Workloads& workloads;
  std::string processor;
  std::function<void(std::string_view message)> warn;
};

}  // namespace granary
