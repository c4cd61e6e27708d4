// A local store that one process keeps open, and locked, for as long as it likes. Thread-safe:
// lookups run beside each other and beside a write. A write that has returned outlives a kill.
//
// A lookup that fails is a miss. A call that finds the database damaged repairs it and goes on,
// while the others wait.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <span>
#include <string_view>
#include <vector>

#include "cache/local_store.h"
#include "support/descriptor.h"

namespace granary {

class Database;

class HeldStore {
 public:
  // Evicts down to the bound. `warn` hears of each new kind of trouble, on any thread.
  static Result<std::unique_ptr<HeldStore>> Open(const StoreOptions& options, StoreWarning warn);
  ~HeldStore();

  // Both count as a use of the key.
  std::optional<CachedResult> Read(const Digest& key);
  std::optional<uint64_t> SizeOf(const Digest& key);

  Status Write(std::span<const CacheEntry> entries);
  Result<StoreStats> Stats();

  uint64_t max_bytes() const { return options_.max_bytes; }
  // Anything larger would be evicted as soon as it was written.
  uint64_t MaxResultBytes() const;

 private:
  using Operation = std::function<Status(Database&)>;

  HeldStore(StoreOptions options, StoreWarning warn, Descriptor lock);

  Status OpenDatabase();
  Status Repair(const Error& damage);
  Status ReopenIfStuck();
  Status Use(const Operation& operation);
  // One at a time, and after the uses so far.
  Status Change(const Operation& operation);
  void NoteUse(const Digest& key);
  void Report(const std::string& trouble);

  StoreOptions options_;
  StoreWarning warn_;
  Descriptor lock_;

  std::shared_mutex replacing_;
  std::unique_ptr<Database> database_;  // Null only if Open failed.
  std::mutex changing_;

  std::mutex noting_;
  std::vector<Digest> uses_;  // Not yet in the database.
  std::string last_trouble_;
};

}  // namespace granary
