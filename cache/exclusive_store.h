// An ExclusiveStore is a local store that one process, such as a server, keeps open and locked. It
// is thread-safe: lookups run concurrently with each other and with a write. A write that has
// returned survives a kill.
//
// A lookup that fails is a miss. A call that finds the database damaged repairs it and continues,
// while other calls wait.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <span>
#include <string>
#include <vector>

#include "cache/cache.h"
#include "cache/store.h"
#include "support/descriptor.h"

namespace granary {

class Database;

class ExclusiveStore {
 public:
  // Locks and opens the store, creating it if need be, and evicts down to its size limit. Fails if
  // another server holds it. `warn` is called, on any thread, for each warning that differs from
  // the last.
  static Result<std::unique_ptr<ExclusiveStore>> Open(const StoreOptions& options,
                                                      StoreWarning warn);
  ~ExclusiveStore();

  // Both return nothing on a miss. A hit counts as a use of the key, for eviction.
  std::optional<CachedResult> Read(const Digest& key);
  std::optional<uint64_t> SizeOf(const Digest& key);

  Status Write(std::span<const CacheEntry> entries);
  Result<StoreStats> Stats();

  uint64_t max_bytes() const { return options_.max_bytes; }
  // Returns the size above which a result would be evicted as soon as it was written.
  uint64_t MaxResultBytes() const;

 private:
  using Operation = std::function<Status(Database&)>;

  ExclusiveStore(StoreOptions options, StoreWarning warn, Descriptor lock);

  Status OpenDatabase();
  Status Repair(const Error& damage);
  Status ReopenIfStuck();
  // Runs the operation, and if that finds damage, repairs the database and runs it again.
  Status RunWithRepair(const Operation& operation);
  // As RunWithRepair, but runs only one write at a time, and first records the pending uses.
  Status RunWrite(const Operation& operation);
  void NoteUse(const Digest& key);
  void Warn(const std::string& warning);

  StoreOptions options_;
  StoreWarning warn_;
  Descriptor lock_;

  // Held exclusively only while the database is replaced or reopened.
  std::shared_mutex database_mutex_;
  std::unique_ptr<Database> database_;  // Null only if Open failed.
  std::mutex write_mutex_;

  std::mutex uses_mutex_;
  std::vector<Digest> uses_;  // The hits that are not yet recorded in the database.
  std::string last_warning_;
};

}  // namespace granary
