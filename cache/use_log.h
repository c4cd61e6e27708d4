// The keys that lookups have hit, in order. Opening the database to write is slow and shuts other
// processes out, so a lookup only appends to this file, and the next writer folds it in. Losing it
// costs nothing but the order of eviction, so nothing here fails.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "support/digest.h"

namespace granary {

// Returns the number of keys that the log now holds. Many processes may append at once.
uint64_t AppendUses(const std::filesystem::path& log, std::span<const Digest> keys);

// Empties the log. Nobody may be appending.
std::vector<Digest> TakeUses(const std::filesystem::path& log);

}  // namespace granary
