// The builds that used a store, in files beside its database. Any number of processes append at
// once, with no lock, so that a warm build never waits for a writer or opens the database to write.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "cache/build_record.h"
#include "cache/local_store.h"

namespace granary {

// Past this, the oldest builds go.
uint64_t MaxLogBytes(const StoreOptions& store);

// Does nothing unless the folder holds a store.
Status AppendToLog(const StoreOptions& store, const BuildRecord& build);

// Visits the builds, oldest first. Returns how many it had to skip: those that are damaged, and
// those of a newer format. With `newest_files`, it reads only so many of the log's.
Result<size_t> ReadLog(const StoreOptions& store,
                       const std::function<void(const BuildRecord&)>& visit,
                       size_t newest_files = SIZE_MAX);

}  // namespace granary
