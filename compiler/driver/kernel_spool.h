// Holds the kernels that one batch has obtained so far. Unlike a cache, it is always present and
// never evicts, so no kernel is compiled or fetched twice. The code is kept in an unlinked
// temporary file, and only an index is in memory.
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
  // Creates the temporary file in `folder`, and the folder if it is missing.
  static Result<KernelSpool> Create(const std::filesystem::path& folder);

  bool Has(const Digest& key) const { return index_.contains(key); }
  Status Add(const Digest& key, const Outcome& kernel);
  // Reads back a kernel that was added. The first call for a key reports where the kernel really
  // came from, and later calls report a local hit.
  Result<Outcome> Take(const Digest& key);

 private:
  struct Entry {
    off_t offset;
    size_t size;
    Source source;
    double seconds;
    std::vector<JobStageRun> runs;
  };

  KernelSpool(std::filesystem::path folder, Descriptor file);

  std::filesystem::path folder_;
  Descriptor file_;
  off_t end_ = 0;
  std::map<Digest, Entry> index_;
};

}  // namespace granary
