#include "cache/store_folder.h"

#include <algorithm>
#include <functional>
#include <ranges>

#include "cache/file_lock.h"
#include "support/file.h"

namespace granary {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFormatFile = "format";
constexpr std::string_view kLockFile = "lock";

// Twice, so that a flipped bit cannot pass for another version.
constexpr std::string_view kFormat = "granary store 1\ngranary store 1\n";

// Whether `text` is our format, whole, cut short or with some bytes changed.
bool ResemblesFormat(std::string_view text) {
  if (kFormat.starts_with(text)) return true;
  const size_t half = text.size() / 2;
  if (text.substr(0, half) == text.substr(half)) return false;
  const auto equal_bytes =
      std::ranges::count(std::views::zip_transform(std::equal_to(), text, kFormat), true);
  return equal_bytes > std::ssize(kFormat) / 2;
}

Result<bool> Exists(const fs::path& path) {
  std::error_code error;
  const bool exists = fs::exists(path, error);
  if (error) return Fail("{}", error.message());
  return exists;
}

}  // namespace

Result<bool> HoldsStore(const fs::path& folder) {
  if (folder.empty()) return Fail("no folder is set");
  // In this order, because another process may be creating the store, format first.
  const bool has_contents =
      GRANARY_TRY(Exists(folder / kDatabaseFolder)) || GRANARY_TRY(Exists(folder / kUseLog));
  if (!GRANARY_TRY(Exists(folder / kFormatFile))) {
    if (has_contents) return Fail("it has no '{}' file, so it may not be a store", kFormatFile);
    return false;
  }
  if (!ResemblesFormat(GRANARY_TRY(MapFile(folder / kFormatFile)).view)) {
    return Fail("its format is not this program's; a newer granary may have written it");
  }
  return true;
}

Status CheckFormat(const fs::path& folder) {
  if (GRANARY_TRY(MapFile(folder / kFormatFile)).view == kFormat) return {};
  return Fail("its '{}' file is corrupt", kFormatFile);
}

Status RestoreFormat(const fs::path& folder) {
  return CheckFormat(folder) ? Status() : WriteFile(folder / kFormatFile, kFormat);
}

Result<Descriptor> LockToRead(const StoreOptions& options) {
  return LockFile(options.folder / kLockFile, LockMode::kShared, options.lock_patience);
}

Result<Descriptor> LockToWrite(const StoreOptions& options) {
  if (!GRANARY_TRY(HoldsStore(options.folder))) {
    std::error_code error;
    fs::create_directories(options.folder, error);
    if (error) return Fail("cannot create the folder: {}", error.message());
  }
  Descriptor lock = GRANARY_TRY(
      LockFile(options.folder / kLockFile, LockMode::kExclusive, options.lock_patience));
  if (!GRANARY_TRY(HoldsStore(options.folder))) {
    GRANARY_TRY(WriteFile(options.folder / kFormatFile, kFormat));
  }
  return lock;
}

}  // namespace granary
