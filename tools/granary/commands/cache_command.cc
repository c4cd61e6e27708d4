#include "tools/granary/commands/cache_command.h"

#include "remote/server/served_store.h"
#include "support/printable.h"
#include "tools/granary/common/console.h"

namespace granary {
namespace {

Result<ServedStats> StatsOf(const StoreOptions& options) {
  if (IsServed(options.folder)) return AskServerForStats(options.folder);
  return ServedStats{GRANARY_TRY(LocalStore(options).Stats()), options.max_bytes};
}

Status CheckNotServed(const StoreOptions& options) {
  if (!IsServed(options.folder)) return {};
  return Fail("{}: stop the `granary serve` that holds it first", StoreName(options.folder));
}

}  // namespace

Status RunCacheStats(const StoreOptions& options) {
  const auto [stats, max_bytes] = GRANARY_TRY(StatsOf(options));
  return PrintResult(Format("folder   {}\nresults  {}\nblobs    {}\nsize     {} of {}\n",
                            options.folder.string(), stats.results, stats.blobs,
                            FormatBytes(stats.bytes), FormatBytes(max_bytes)));
}

Status RunCacheGc(const StoreOptions& options) {
  GRANARY_TRY(CheckNotServed(options));
  GRANARY_TRY(LocalStore(options).CollectGarbage());
  return RunCacheStats(options);
}

Status RunCacheVerify(const StoreOptions& options) {
  GRANARY_TRY(CheckNotServed(options));
  const LocalStore store(options);
  GRANARY_TRY(store.Verify());
  const StoreStats stats = GRANARY_TRY(store.Stats());
  return PrintResult(Format("results verified: {}\n", stats.results));
}

}  // namespace granary
