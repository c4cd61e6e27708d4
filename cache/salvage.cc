#include "cache/salvage.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ranges>
#include <set>

#include "cache/database.h"
#include "cache/rocksdb_setup.h"
#include "support/fields.h"
#include "support/file.h"

namespace granary {
namespace {

namespace fs = std::filesystem;

// Values up to this size stay in memory. That is all of them but the blobs.
constexpr size_t kSmallValueBytes = 64;
// This limits the values that are kept in memory because their files were deleted to make room.
constexpr uint64_t kMaxBytesInMemory = uint64_t{512} << 20;
constexpr size_t kMaxOpenFiles = 64;
// RocksDB's sequence numbers have 56 bits.
constexpr uint64_t kAfterAllSequences = uint64_t{1} << 56;

Result<std::vector<fs::path>> ListIfPresent(const fs::path& folder) {
  std::error_code error;
  if (!fs::exists(folder, error) && !error) return {};
  return ListFolder(folder);
}

Status RemovePath(const fs::path& path) {
  if (unlink(path.c_str()) == 0 || errno == ENOENT) return {};
  std::error_code error;
  fs::remove_all(path, error);
  if (error) return Fail("cannot delete {}: {}", path.string(), error.message());
  return {};
}

}  // namespace

Result<bool> Salvage::CanReuseRoom() const {
  const std::vector<fs::path> paths = GRANARY_TRY(ListIfPresent(folder_));
  if (paths.empty()) return true;
  // RocksDB writes these at every open, and never reads them.
  for (const fs::path& path : paths) {
    if (path.filename().string().starts_with("OPTIONS-")) GRANARY_TRY(RemovePath(path));
  }
  const bool is_written = GRANARY_TRY(WriteSstFile(folder_ / "probe", {{"key", "value"}}));
  GRANARY_TRY(RemovePath(folder_ / "probe"));
  return is_written;
}

Status Salvage::Load() {
  for (const fs::path& path : GRANARY_TRY(ListIfPresent(folder_))) {
    if (!HoldsRows(path)) continue;
    File& file = files_.emplace_back(path);
    const bool is_log = path.extension() == ".log";
    // The rows that an unfinished Save wrote are newer than all those that it read.
    const uint64_t number = path.extension() == kUnfinishedExtension
                                ? DecodeInteger(path.stem().string()).value_or(0)
                                : 0;
    last_file_number_ = std::max(last_file_number_, number);
    const auto add = [&](const RowVersion& version) {
      const uint64_t sequence = number > 0 ? kAfterAllSequences + number : version.sequence;
      Row& row = rows_[std::string(version.key)];
      if (sequence < row.sequence) return;
      row = {sequence, version.value ? &file : nullptr};
      if (version.value && (is_log || version.value->size() <= kSmallValueBytes))
        row.value = *version.value;
    };
    GRANARY_TRY(is_log ? SstFile::ForEachInLog(path, add)
                       : SstFile::Open(path).and_then(
                             [&](const auto& opened) { return opened->ForEach(add); }));
  }
  std::erase_if(rows_, [](const auto& row) { return row.second.file == nullptr; });
  return {};
}

Result<std::optional<std::string>> Salvage::ValueOf(const RowMap::value_type& row) {
  const auto& [key, place] = row;
  if (place.value || place.file == nullptr) return place.value;
  if (!open_files_.contains(place.file)) {
    if (open_files_.size() == kMaxOpenFiles) open_files_.clear();
    std::unique_ptr<SstFile> opened = GRANARY_TRY(SstFile::Open(place.file->path));
    open_files_[place.file] = std::move(opened);
  }
  return open_files_[place.file]->Get(key);
}

Result<std::optional<std::string>> Salvage::Get(std::string_view key) {
  const auto row = rows_.find(key);
  if (row == rows_.end()) return std::nullopt;
  return ValueOf(*row);
}

Status Salvage::ForEach(std::string_view key_prefix, const Visitor& visit) {
  for (auto row = rows_.lower_bound(key_prefix);
       row != rows_.end() && row->first.starts_with(key_prefix); ++row) {
    if (const auto value = GRANARY_TRY(ValueOf(*row))) visit(row->first, *value);
  }
  return {};
}

void Salvage::Put(std::string_view key, std::string_view value) {
  changes_.emplace_back(key, value);
}

void Salvage::Delete(std::string_view key) { changes_.emplace_back(key, std::nullopt); }

Status Salvage::Commit() {
  for (auto& [key, value] : std::exchange(changes_, {})) {
    if (value) {
      rows_[key].value = std::move(value);
    } else {
      rows_.erase(key);
    }
  }
  return {};
}

Status Salvage::Remove(File& file) {
  // The room comes back only when the file is closed.
  open_files_.erase(&file);
  file.rows = 0;
  return RemovePath(file.path);
}

Status Salvage::RemoveAllButRows() {
  // Remove this first, so that RocksDB never takes the files that follow for a database.
  GRANARY_TRY(RemovePath(folder_ / "CURRENT"));
  open_files_.clear();
  for (File& file : files_) file.rows = 0;
  for (const auto& [key, row] : rows_) {
    if (row.file != nullptr) ++row.file->rows;
  }
  std::set<fs::path> needed;
  for (const File& file : files_) {
    if (file.rows > 0) needed.insert(file.path);
  }
  for (const fs::path& path : GRANARY_TRY(ListIfPresent(folder_))) {
    if (!needed.contains(path)) GRANARY_TRY(RemovePath(path));
  }
  return {};
}

Result<bool> Salvage::MakeRoom(Cursor next) {
  const auto unsaved = std::ranges::subrange(next, rows_.rend());
  File* file = nullptr;
  uint64_t bytes_in_memory = 0;
  for (const auto& [key, row] : unsaved) {
    if (file == nullptr) file = row.file;
    if (row.value && row.value->size() > kSmallValueBytes) bytes_in_memory += row.value->size();
  }
  if (file == nullptr || bytes_in_memory > kMaxBytesInMemory) return false;
  for (RowMap::value_type& row : unsaved) {
    if (row.second.file != file) continue;
    row.second.value = GRANARY_TRY(ValueOf(row));
    row.second.file = nullptr;
  }
  GRANARY_TRY(Remove(*file));
  return true;
}

Result<Salvage::File*> Salvage::SaveNextFile(Cursor& next) {
  std::map<std::string_view, std::string> values;
  Cursor end = next;
  for (uint64_t bytes = 0; end != rows_.rend() && bytes < kSstFileBytes; ++end) {
    // A value that has just gone bad fails its digest later, as any other damage does.
    std::string value = GRANARY_TRY(ValueOf(*end)).value_or("");
    bytes += end->first.size() + value.size();
    values.emplace(end->first, std::move(value));
  }
  const fs::path path = folder_ / Format("{}{}", ++last_file_number_, kUnfinishedExtension);
  while (!GRANARY_TRY(WriteSstFile(path, values))) {
    if (!GRANARY_TRY(MakeRoom(next))) return nullptr;
  }
  File& file = files_.emplace_back(path);
  for (; next != end; ++next) {
    Row& row = next->second;
    File* const old = std::exchange(row.file, &file);
    if (row.value && row.value->size() > kSmallValueBytes) row.value.reset();
    if (old != nullptr && --old->rows == 0) GRANARY_TRY(Remove(*old));
  }
  return &file;
}

Result<bool> Salvage::Save() {
  GRANARY_TRY(RemoveAllButRows());
  if (rows_.empty()) return true;
  std::vector<std::string> saved;
  // Go backwards. The blobs sort first, and going forwards could not delete a file of blobs that
  // also holds later rows.
  for (Cursor next = rows_.rbegin(); next != rows_.rend();) {
    const File* const file = GRANARY_TRY(SaveNextFile(next));
    if (file == nullptr) return false;
    saved.push_back(file->path);
  }
  return Database::CreateFrom(folder_, saved);
}

}  // namespace granary
