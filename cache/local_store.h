// The cache in a folder on this machine, which any number of processes and threads may share. Each
// call takes a file lock, opens the database and closes it again: between calls nothing is held.
// docs/formats/store.md has the format.
//
// Every error names the folder. A store of another format is refused and left as it is. One that
// is damaged is repaired by the call that finds out, which then goes on.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>

#include "cache/cache.h"
#include "cache/store_stats.h"

namespace granary {

struct StoreOptions {
  std::filesystem::path folder;  // Created by the first write.
  uint64_t max_bytes = uint64_t{5} << 30;
  std::chrono::milliseconds lock_patience = std::chrono::seconds(10);
};

// Hears of trouble that a store has overcome, in a message that names its folder.
using StoreWarning = std::function<void(std::string_view message)>;

class LocalStore final : public Cache {
 public:
  // Touches no file.
  explicit LocalStore(StoreOptions options, StoreWarning warn = {});

  Result<std::vector<std::optional<CachedResult>>> LookUp(
      std::span<const SizedDigest> keys) override;
  Status Write(std::span<const CacheEntry> entries) override;

  // Neither changes the store, even if it is damaged. Verify reads every result, and fails unless
  // all are whole.
  Result<StoreStats> Stats() const;
  Status Verify() const;

  // Drops damaged results, evicts down to the bound and gives the room back, even on a full disk.
  Status CollectGarbage();

 private:
  StoreOptions options_;
  StoreWarning warn_;
};

}  // namespace granary
