// The files of a store, and the lock on them.
#pragma once

#include <filesystem>
#include <string_view>

#include "cache/local_store.h"
#include "support/descriptor.h"

namespace granary {

inline constexpr std::string_view kUseLog = "uses";
inline constexpr std::string_view kDatabaseFolder = "rocksdb";

// Whether the folder holds a store yet. Fails if it holds something that is not ours to change.
Result<bool> HoldsStore(const std::filesystem::path& folder);

// Fails if the store's format file is damaged.
Status CheckFormat(const std::filesystem::path& folder);
// Writes it again if so. The caller holds the lock to write.
Status RestoreFormat(const std::filesystem::path& folder);

Result<Descriptor> LockToRead(const StoreOptions& options);
// Creates the store if there is none.
Result<Descriptor> LockToWrite(const StoreOptions& options);

}  // namespace granary
