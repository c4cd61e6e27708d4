#include "cache/rebuild.h"

#include <limits>

#include "cache/salvage.h"
#include "cache/store_folder.h"
#include "cache/tables.h"

namespace granary {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kNoRoom = "No space left on device";

// Saves at most `max_bytes` of results, and evicts more if the disk is too full for those. Returns
// how many results are left.
Result<uint64_t> SaveWithin(const fs::path& folder, Salvage& rows, uint64_t max_bytes) {
  GRANARY_TRY(MarkUsed(rows, TakeUses(folder / kUseLog)));
  for (uint64_t parts = 16;; parts /= 2) {
    GRANARY_TRY(Evict(rows, max_bytes));
    const StoreStats kept = GRANARY_TRY(CountRows(rows));
    if (kept.results == 0) rows.Clear();
    if (GRANARY_TRY(rows.Save())) {
      GRANARY_TRY(RestoreFormat(folder));
      return kept.results;
    }
    max_bytes = kept.bytes - (kept.bytes / parts);
  }
}

Result<uint64_t> Repair(const fs::path& folder) {
  Salvage rows(folder / kDatabaseFolder);
  if (!GRANARY_TRY(rows.CanReuseRoom())) return Fail("{}", kNoRoom);
  GRANARY_TRY(rows.Load());
  GRANARY_TRY(DropDamagedRows(rows));
  return SaveWithin(folder, rows, std::numeric_limits<uint64_t>::max());
}

}  // namespace

Result<std::string> RepairStore(const fs::path& folder, const Error& damage) {
  const uint64_t kept = GRANARY_TRY(WithContext(
      Format("it is damaged ({}), and cannot be repaired", damage.message), Repair(folder)));
  return Format("it was damaged, and has been repaired; {} results are kept ({})", kept,
                damage.message);
}

Status ShrinkStore(const fs::path& folder, uint64_t max_bytes) {
  Salvage rows(folder / kDatabaseFolder);
  GRANARY_TRY(rows.Load());
  const uint64_t damaged = GRANARY_TRY(DropDamagedRows(rows));
  // If the disk takes no writes, rewriting loses everything. Do that only if the store is over its
  // limit.
  if (!GRANARY_TRY(rows.CanReuseRoom()) && GRANARY_TRY(CountRows(rows)).bytes <= max_bytes) {
    if (damaged > 0) return Fail("cannot drop {} damaged results: {}", damaged, kNoRoom);
    return {};
  }
  GRANARY_TRY(SaveWithin(folder, rows, max_bytes));
  return {};
}

}  // namespace granary
