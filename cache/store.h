// Declares what LocalStore and ExclusiveStore have in common: their options, warnings and
// statistics.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "support/format.h"

namespace granary {

struct StoreOptions {
  std::filesystem::path folder;  // Created by the first write.
  uint64_t max_bytes = uint64_t{5} << 30;
  std::chrono::milliseconds lock_timeout = std::chrono::seconds(10);
};

// Called when a store meets a problem that does not stop it, such as damage that it has repaired.
// The message names the folder.
using StoreWarning = std::function<void(std::string_view message)>;

// Each result counts as this many bytes besides its blob, so that the size limit also bounds the
// number of results.
inline constexpr uint64_t kBytesPerResult = 128;

struct StoreStats {
  uint64_t results = 0;
  uint64_t blobs = 0;  // Equal results share one.
  uint64_t bytes = 0;  // The size before compression, which is what the limit applies to.
};

// Returns the words that start every message about a store, such as "cache '/var/granary'".
inline std::string StoreName(const std::filesystem::path& folder) {
  return Format("cache '{}'", folder.string());
}

}  // namespace granary
