// The kernels that one batch has obtained so far. Unlike a cache it is always there and forgets
// nothing, so no kernel is compiled or fetched twice. The code waits in a nameless file, and only
// an index is in memory.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>

#include "scheduler/job.h"
#include "support/descriptor.h"
#include "support/digest.h"
#include "support/error.h"

namespace granary {

class KernelSpool {
 public:
  // Makes the folder if it is missing.
  static Result<KernelSpool> Create(const std::filesystem::path& folder);

  bool Has(const Digest& key) const { return index_.contains(key); }
  Status Add(const Digest& key, const Outcome& kernel);
  // The first to take a kernel learns where it came from. For all others it is a local hit.
  Result<Outcome> Take(const Digest& key);

 private:
  struct Entry {
    off_t offset;
    size_t size;
    Source source;
    double seconds;
    std::vector<StageRun> runs;
  };

  KernelSpool(std::filesystem::path folder, Descriptor file);

  std::filesystem::path folder_;
  Descriptor file_;
  off_t end_ = 0;
  std::map<Digest, Entry> index_;
};

}  // namespace granary
