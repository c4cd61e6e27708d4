#include "cache/database.h"

#include <rocksdb/db.h>
#include <rocksdb/env.h>
#include <rocksdb/options.h>
#include <rocksdb/write_batch.h>

#include <algorithm>
#include <chrono>
#include <cstdarg>
#include <tuple>
#include <utility>

namespace granary {
namespace {

// A writer merges files while it holds the lock, so they are small and each merge is short.
constexpr uint64_t kFileBytes = uint64_t{8} << 20;
constexpr auto kMaxMergeTime = std::chrono::seconds(30);

// By default, every open would leave another log file.
class SilentLogger final : public rocksdb::Logger {
 public:
  using rocksdb::Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

rocksdb::Options MakeOptions() {
  rocksdb::Options options;
  options.create_if_missing = true;
  options.info_log = std::make_shared<SilentLogger>();
  options.compression = rocksdb::kLZ4Compression;
  options.target_file_size_base = kFileBytes;
  options.max_bytes_for_level_base = kFileBytes;

  // Opening starts no threads, and reads a table only when a key leads to it.
  options.max_open_files = 64;
  options.max_file_opening_threads = 1;
  options.skip_stats_update_on_db_open = true;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.allow_fallocate = false;
  return options;
}

}  // namespace

Database::Database() : batch_(std::make_unique<rocksdb::WriteBatch>()) {}

Database::~Database() = default;

Status Database::OpenToRead(const std::filesystem::path& folder) {
  std::error_code error;
  if (!std::filesystem::exists(folder / "CURRENT", error) && !error) return {};
  return Check(rocksdb::DB::OpenForReadOnly(MakeOptions(), folder, &db_));
}

Status Database::OpenToWrite(const std::filesystem::path& folder) {
  return Check(rocksdb::DB::Open(MakeOptions(), folder, &db_));
}

Status Database::OpenToKeep(const std::filesystem::path& folder, uint64_t max_bytes) {
  rocksdb::Options options = MakeOptions();
  options.max_open_files = 256;
  // The log and a few unmerged files of this size lie on the disk beside the rows.
  options.write_buffer_size = std::clamp(max_bytes / 16, kFileBytes / 64, 4 * kFileBytes);
  logs_commits_ = true;
  return Check(rocksdb::DB::Open(options, folder, &db_));
}

Result<std::optional<std::string>> Database::Get(std::string_view key) {
  if (!db_) return std::nullopt;
  std::string value;
  const rocksdb::Status status = db_->Get({}, key, &value);
  if (status.IsNotFound()) return std::nullopt;
  GRANARY_TRY(Check(status));
  return value;
}

Status Database::ForEach(std::string_view key_prefix, const Visitor& visit) {
  if (!db_) return {};
  const std::unique_ptr<rocksdb::Iterator> row(db_->NewIterator({}));
  for (row->Seek(key_prefix); row->Valid() && row->key().starts_with(key_prefix); row->Next()) {
    visit(row->key().ToStringView(), row->value().ToStringView());
  }
  return Check(row->status());
}

void Database::Put(std::string_view key, std::string_view value) {
  GRANARY_CHECK(batch_->Put(key, value).ok());
}

void Database::Delete(std::string_view key) { GRANARY_CHECK(batch_->Delete(key).ok()); }

Status Database::Commit() {
  // Where Save follows at once, a log would only be one more thing for readers to open.
  rocksdb::WriteOptions options;
  options.disableWAL = !logs_commits_;
  const auto batch = std::exchange(batch_, std::make_unique<rocksdb::WriteBatch>());
  if (is_stuck_) return Fail("an earlier write failed");
  return CheckWrite(db_->Write(options, batch.get()));
}

Status Database::Save() {
  if (is_stuck_) return Fail("an earlier write failed");
  GRANARY_TRY(CheckWrite(db_->Flush({})));
  // Closing would cancel the merges, and every writer would leave one more file behind.
  rocksdb::WaitForCompactOptions options;
  options.timeout = kMaxMergeTime;
  const rocksdb::Status merged = db_->WaitForCompact(options);
  // The data is safe by now, and a later writer goes on merging.
  return merged.IsTimedOut() ? Status() : Check(merged);
}

Status Database::Compact() {
  rocksdb::CompactRangeOptions options;
  options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForceOptimized;
  return Check(db_->CompactRange(options, nullptr, nullptr));
}

Status Database::Reopen(const std::filesystem::path& folder, uint64_t max_bytes) {
  db_.reset();
  const Status opened = OpenToKeep(folder, max_bytes);
  is_stuck_ = !opened;
  if (is_stuck_) std::ignore = OpenToRead(folder);
  return opened;
}

Status Database::CheckWrite(const rocksdb::Status& status) {
  // From a full disk it recovers by itself.
  if (status.IsIOError() && !status.IsNoSpace()) is_stuck_ = true;
  return Check(status);
}

Status Database::Check(const rocksdb::Status& status) {
  if (status.ok()) return {};
  if (status.IsCorruption() || status.IsPathNotFound() || status.IsNotSupported())
    is_damaged_ = true;
  return Fail("{}", status.ToString());
}

}  // namespace granary
