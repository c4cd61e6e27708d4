#include "tools/granary/cache_command.h"

#include "tools/granary/console.h"

namespace granary {

Status RunCacheStats(const StoreOptions& options) {
  const StoreStats stats = GRANARY_TRY(LocalStore(options).Stats());
  return PrintResult(Format("folder   {}\nresults  {}\nblobs    {}\nsize     {} of {}\n",
                            options.folder.string(), stats.results, stats.blobs,
                            FormatBytes(stats.bytes), FormatBytes(options.max_bytes)));
}

Status RunCacheGc(const StoreOptions& options) {
  GRANARY_TRY(LocalStore(options).CollectGarbage());
  return RunCacheStats(options);
}

Status RunCacheVerify(const StoreOptions& options) {
  const LocalStore store(options);
  GRANARY_TRY(store.Verify());
  const StoreStats stats = GRANARY_TRY(store.Stats());
  return PrintResult(Format("results verified: {}\n", stats.results));
}

}  // namespace granary
