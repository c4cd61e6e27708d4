#include "cache/local_store.h"

#include <functional>
#include <tuple>
#include <utility>

#include "cache/database.h"
#include "cache/file_lock.h"
#include "cache/tables.h"
#include "cache/use_log.h"
#include "support/file.h"

namespace granary {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFormatFile = "format";
constexpr std::string_view kLockFile = "lock";
constexpr std::string_view kUseLog = "uses";
constexpr std::string_view kDatabaseFolder = "rocksdb";

constexpr std::string_view kFormat = "granary store 1\n";

// Past this, a lookup folds the log in itself, since a writer may never come.
constexpr uint64_t kMaxLoggedUses = 8192;

using Operation = std::function<Status(Database&)>;

enum class Access {
  kInspect,  // Changes nothing.
  kRead,     // Changes nothing, unless the database is damaged.
  kWrite,
};

Result<bool> Exists(const fs::path& path) {
  std::error_code error;
  const bool exists = fs::exists(path, error);
  if (error) return Fail("{}", error.message());
  return exists;
}

// Whether the folder holds a store yet. Fails if it holds something that is not ours to change.
Result<bool> HoldsStore(const fs::path& folder) {
  if (folder.empty()) return Fail("no folder is set");
  // In this order, because another process may be creating the store, format first.
  const bool has_contents =
      GRANARY_TRY(Exists(folder / kDatabaseFolder)) || GRANARY_TRY(Exists(folder / kUseLog));
  if (!GRANARY_TRY(Exists(folder / kFormatFile))) {
    if (has_contents) return Fail("it has no '{}' file, so it may not be a store", kFormatFile);
    return false;
  }
  if (GRANARY_TRY(MapFile(folder / kFormatFile)).view != kFormat) {
    return Fail("its format is not this program's; a newer granary may have written it");
  }
  return true;
}

Result<Descriptor> LockToRead(const StoreOptions& options) {
  return LockFile(options.folder / kLockFile, LockMode::kShared, options.lock_patience);
}

// Creates the store if there is none.
Result<Descriptor> LockToWrite(const StoreOptions& options) {
  if (!GRANARY_TRY(HoldsStore(options.folder))) {
    std::error_code error;
    fs::create_directories(options.folder, error);
    if (error) return Fail("cannot create the folder: {}", error.message());
  }
  Descriptor lock = GRANARY_TRY(
      LockFile(options.folder / kLockFile, LockMode::kExclusive, options.lock_patience));
  if (!GRANARY_TRY(HoldsStore(options.folder))) {
    GRANARY_TRY(WriteFile(options.folder / kFormatFile, kFormat));
  }
  return lock;
}

// Always fails, to say what became of the store.
Status EmptyDamagedStore(const StoreOptions& options, const Error& damage) {
  const Descriptor lock = GRANARY_TRY(LockToWrite(options));
  std::error_code error;
  fs::remove_all(options.folder / kDatabaseFolder, error);
  if (error) return Fail("it is damaged, and cannot be emptied: {}", error.message());
  return Fail("it was damaged, and has been emptied ({})", damage.message);
}

// Runs the operation under the lock. Where there is no store yet, only a write runs at all.
Status Transact(const StoreOptions& options, Access access, const Operation& operation) {
  const bool writes = access == Access::kWrite;
  if (!writes && !GRANARY_TRY(HoldsStore(options.folder))) return {};

  const auto run = [&](Database& database) -> Status {
    if (!writes) {
      GRANARY_TRY(database.OpenToRead(options.folder / kDatabaseFolder));
      return operation(database);
    }
    GRANARY_TRY(database.OpenToWrite(options.folder / kDatabaseFolder));
    GRANARY_TRY(MarkUsed(database, TakeUses(options.folder / kUseLog)));
    GRANARY_TRY(operation(database));
    return database.Save();
  };

  Status status;
  {
    const Descriptor lock = GRANARY_TRY(writes ? LockToWrite(options) : LockToRead(options));
    Database database;
    status = run(database);
    if (status || !database.IsDamaged()) return status;
  }
  if (access == Access::kInspect) return Fail("it is damaged ({})", status.error().message);
  return EmptyDamagedStore(options, status.error());
}

Status Use(const StoreOptions& options, Access access, const Operation& operation) {
  return WithContext(Format("cache '{}'", options.folder.string()),
                     Transact(options, access, operation));
}

}  // namespace

LocalStore::LocalStore(StoreOptions options) : options_(std::move(options)) {}

Result<std::vector<std::optional<CachedResult>>> LocalStore::LookUp(
    std::span<const SizedDigest> keys) {
  std::vector<std::optional<CachedResult>> answers(keys.size());
  uint64_t logged_uses = 0;
  GRANARY_TRY(Use(options_, Access::kRead, [&](Database& database) -> Status {
    std::vector<Digest> hits;
    for (size_t i = 0; i < keys.size(); ++i) {
      answers[i] = GRANARY_TRY(ReadResult(database, keys[i].digest));
      if (answers[i]) hits.push_back(keys[i].digest);
    }
    logged_uses = AppendUses(options_.folder / kUseLog, hits);
    return {};
  }));
  // The answers are good whether or not this works.
  if (logged_uses > kMaxLoggedUses) {
    std::ignore = Use(options_, Access::kWrite, [](Database&) { return Status(); });
  }
  return answers;
}

Status LocalStore::Write(std::span<const CacheEntry> entries) {
  return Use(options_, Access::kWrite, [&](Database& database) {
    return WriteResults(database, entries, options_.max_bytes);
  });
}

Result<StoreStats> LocalStore::Stats() const {
  StoreStats stats;
  GRANARY_TRY(Use(options_, Access::kInspect, [&](Database& database) -> Status {
    stats = GRANARY_TRY(CountRows(database));
    return {};
  }));
  return stats;
}

Status LocalStore::Verify() const {
  return Use(options_, Access::kInspect, [](Database& database) -> Status {
    const size_t damaged = GRANARY_TRY(FindDamagedResults(database)).size();
    if (damaged > 0) return Fail("{} of its results failed their digest check", damaged);
    return {};
  });
}

Status LocalStore::CollectGarbage() {
  return Use(options_, Access::kWrite, [&](Database& database) -> Status {
    const std::vector<Digest> damaged = GRANARY_TRY(FindDamagedResults(database));
    GRANARY_TRY(DeleteResults(database, damaged));
    GRANARY_TRY(Evict(database, options_.max_bytes));
    return database.Compact();
  });
}

}  // namespace granary
