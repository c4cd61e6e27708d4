#include "cache/held_store.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <tuple>
#include <utility>

#include "cache/database.h"
#include "cache/rebuild.h"
#include "cache/store_folder.h"
#include "cache/store_socket.h"
#include "cache/tables.h"
#include "cache/use_log.h"

namespace granary {
namespace {

// At this many, a lookup records the uses itself, since a write may never come.
constexpr size_t kMaxUnrecordedUses = 4096;

std::string Name(const StoreOptions& options) {
  return Format("cache '{}'", options.folder.string());
}

std::vector<Digest> LastOfEach(std::span<const Digest> uses) {
  std::set<Digest> seen;
  std::vector<Digest> last;
  for (const Digest& key : std::views::reverse(uses)) {
    if (seen.insert(key).second) last.push_back(key);
  }
  std::ranges::reverse(last);
  return last;
}

Status ChangeNothing(Database& /*database*/) { return {}; }

}  // namespace

Result<std::unique_ptr<HeldStore>> HeldStore::Open(const StoreOptions& options, StoreWarning warn) {
  if (StoreSocket(options.folder).IsListening())
    return Fail("{}: another `granary serve` is serving it", Name(options));
  Descriptor lock = GRANARY_TRY(WithContext(Name(options), LockToWrite(options)));
  std::unique_ptr<HeldStore> store(new HeldStore(options, std::move(warn), std::move(lock)));
  const Status format = CheckFormat(options.folder);
  Status opened = format ? store->OpenDatabase() : format;
  if (!opened && (!format || store->database_->IsDamaged()))
    opened = store->Repair(opened.error()).and_then([&] { return store->OpenDatabase(); });
  if (!opened) store->database_.reset();
  GRANARY_TRY(WithContext(Name(options), opened));
  return store;
}

HeldStore::HeldStore(StoreOptions options, StoreWarning warn, Descriptor lock)
    : options_(std::move(options)), warn_(std::move(warn)), lock_(std::move(lock)) {}

HeldStore::~HeldStore() {
  // Or else every reader would have to replay the log.
  if (database_) std::ignore = Change([](Database& database) { return database.Save(); });
}

std::optional<CachedResult> HeldStore::Read(const Digest& key) {
  std::optional<CachedResult> result;
  bool seems_damaged = false;
  std::ignore = Use([&](Database& database) -> Status {
    result = GRANARY_TRY(ReadResult(database, key));
    seems_damaged = !result && GRANARY_TRY(ResultSize(database, key));
    return {};
  });
  if (result) NoteUse(key);
  if (!seems_damaged) return result;
  // SizeOf must miss too, or nobody would send it again. But it may just have been written.
  std::ignore = Change([&](Database& database) -> Status {
    result = GRANARY_TRY(ReadResult(database, key));
    return result ? Status() : DeleteResults(database, {&key, 1});
  });
  return result;
}

std::optional<uint64_t> HeldStore::SizeOf(const Digest& key) {
  std::optional<uint64_t> size;
  std::ignore = Use([&](Database& database) -> Status {
    size = GRANARY_TRY(ResultSize(database, key));
    return {};
  });
  if (size) NoteUse(key);
  return size;
}

Status HeldStore::Write(std::span<const CacheEntry> entries) {
  return Change(
      [&](Database& database) { return WriteResults(database, entries, options_.max_bytes); });
}

Result<StoreStats> HeldStore::Stats() {
  StoreStats stats;
  GRANARY_TRY(Use([&](Database& database) -> Status {
    stats = GRANARY_TRY(CountRows(database));
    return {};
  }));
  return stats;
}

uint64_t HeldStore::MaxResultBytes() const { return LargestResult(options_.max_bytes); }

Status HeldStore::OpenDatabase() {
  database_ = std::make_unique<Database>();
  GRANARY_TRY(database_->OpenToKeep(options_.folder / kDatabaseFolder, options_.max_bytes));
  GRANARY_TRY(MarkUsed(*database_, TakeUses(options_.folder / kUseLog)));
  return WriteResults(*database_, {}, options_.max_bytes);
}

Status HeldStore::Repair(const Error& damage) {
  database_ = std::make_unique<Database>();
  const Result<std::string> repaired = RepairStore(options_.folder, damage);
  // Whatever fails, as on a full disk, lookups go on with what can be read.
  const Status opened = database_->Reopen(options_.folder / kDatabaseFolder, options_.max_bytes);
  Report(GRANARY_TRY(repaired));
  return opened;
}

Status HeldStore::ReopenIfStuck() {
  const auto is_stuck = [&] { return database_->IsStuck(); };
  if (const std::shared_lock shared(replacing_); !is_stuck()) return {};
  const std::lock_guard alone(replacing_);
  if (!is_stuck()) return {};
  const Status reopened = database_->Reopen(options_.folder / kDatabaseFolder, options_.max_bytes);
  // Damage is for Use to deal with.
  return database_->IsDamaged() ? Status() : reopened;
}

Status HeldStore::Use(const Operation& operation) {
  std::shared_lock shared(replacing_);
  Status status = operation(*database_);
  if (!status && database_->IsDamaged()) {
    shared.unlock();
    const std::lock_guard alone(replacing_);
    // Another thread may have come first.
    status = database_->IsDamaged() ? Repair(status.error()) : Status();
    if (status) status = operation(*database_);
  }
  if (!status) Report(status.error().message);
  return status;
}

Status HeldStore::Change(const Operation& operation) {
  GRANARY_TRY(ReopenIfStuck());
  return Use([&](Database& database) -> Status {
    const std::lock_guard alone(changing_);
    std::vector<Digest> uses;
    {
      const std::lock_guard lock(noting_);
      uses.swap(uses_);
    }
    if (!uses.empty()) GRANARY_TRY(MarkUsed(database, LastOfEach(uses)));
    return operation(database);
  });
}

void HeldStore::NoteUse(const Digest& key) {
  {
    const std::lock_guard lock(noting_);
    uses_.push_back(key);
    if (uses_.size() != kMaxUnrecordedUses) return;
  }
  std::ignore = Change(ChangeNothing);
}

void HeldStore::Report(const std::string& trouble) {
  const std::lock_guard lock(noting_);
  if (std::exchange(last_trouble_, trouble) != trouble && warn_)
    warn_(Format("{}: {}", Name(options_), trouble));
}

}  // namespace granary
