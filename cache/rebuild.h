// Rewrites a store's database with only the results that are intact. Both calls read all of it, and
// work on a full disk. The caller holds the write lock, and has closed the database.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "support/error.h"

namespace granary {

// Repairs a store in which `damage` was found. Returns what to tell the user.
Result<std::string> RepairStore(const std::filesystem::path& folder, const Error& damage);

// Drops damaged results, evicts down to `max_bytes` and frees the space.
Status ShrinkStore(const std::filesystem::path& folder, uint64_t max_bytes);

}  // namespace granary
