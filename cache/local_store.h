// A LocalStore is the cache in a folder on this machine, which any number of processes and threads
// may share. Each call takes a file lock, opens the database and closes it again, so nothing is
// held between calls. docs/formats/store.md has the format.
//
// Every error names the folder. A store of another format is refused and left as it is. A damaged
// one is repaired by the call that finds the damage, which then continues.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "cache/cache.h"
#include "cache/store.h"

namespace granary {

class LocalStore final : public Cache {
 public:
  // The constructor touches no file.
  explicit LocalStore(StoreOptions options, StoreWarning warn = {});

  Result<std::vector<std::optional<CachedResult>>> LookUp(
      std::span<const SizedDigest> keys) override;
  Status Write(std::span<const CacheEntry> entries) override;

  // Neither of these changes the store, even if it is damaged. Verify reads every result, and fails
  // unless all match their digests.
  Result<StoreStats> Stats() const;
  Status Verify() const;

  // Drops damaged results, evicts down to the size limit and frees the space, even on a full disk.
  Status CollectGarbage();

 private:
  StoreOptions options_;
  StoreWarning warn_;
};

}  // namespace granary
