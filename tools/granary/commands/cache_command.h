// `granary cache stats|gc|verify`: looks after the local store.
#pragma once

#include "cache/local_store.h"
#include "support/error.h"

namespace granary {

Status RunCacheStats(const StoreOptions& options);
Status RunCacheGc(const StoreOptions& options);
Status RunCacheVerify(const StoreOptions& options);

}  // namespace granary
