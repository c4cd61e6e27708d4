// Writes a store's database anew, with the results that are whole. Both calls read all of it, and
// work on a full disk. The caller holds the lock to write, and has closed the database.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "support/error.h"

namespace granary {

// Mends a store in which `damage` was found. Returns what to tell the user.
Result<std::string> RepairStore(const std::filesystem::path& folder, const Error& damage);

// Also evicts down to `max_bytes`.
Status ShrinkStore(const std::filesystem::path& folder, uint64_t max_bytes);

}  // namespace granary
