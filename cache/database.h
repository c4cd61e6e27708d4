// A RocksDB database, set up to be opened for one bulk operation and closed again, thousands of
// times, or else to stay open. The caller sees to it that a writer is alone: no other process can
// read beside one. Any number of threads may read, while one at a time changes rows.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/row_store.h"
#include "support/error.h"

namespace rocksdb {
class DB;
class Status;
class WriteBatch;
}  // namespace rocksdb

namespace granary {

// Of a sorted file that is meant for CreateFrom. A folder that holds one is no database yet.
inline constexpr std::string_view kUnfinishedExtension = ".new";

// Whether this is a sorted file or a write-ahead log, by its name.
bool HoldsRows(const std::filesystem::path& file);

class Database final : public RowStore {
 public:
  // Makes a database in `folder` of sorted files that lie there and share no range of keys. Returns
  // false, and leaves those files, if the disk has no room for the database's own.
  static Result<bool> CreateFrom(const std::filesystem::path& folder,
                                 const std::vector<std::string>& files);

  Database();
  ~Database() override;

  // Changes no file. A database that does not exist reads as empty.
  Status OpenToRead(const std::filesystem::path& folder);
  // Creates the database if need be.
  Status OpenToWrite(const std::filesystem::path& folder);
  // The same, for a long life with about `max_bytes` of rows. Commits outlive a kill without Save.
  Status OpenToKeep(const std::filesystem::path& folder, uint64_t max_bytes);

  Result<std::optional<std::string>> Get(std::string_view key) override;
  Status ForEach(std::string_view key_prefix, const Visitor& visit) override;
  void Put(std::string_view key, std::string_view value) override;
  void Delete(std::string_view key) override;
  Status Commit() override;

  // Makes the commits durable, and finishes the merging of files that they call for.
  Status Save();

  // After most kinds of failed write, RocksDB takes no other until it is opened again.
  bool IsStuck() const { return is_stuck_; }
  // As OpenToKeep, while no other thread uses it. If this fails, it can still be read.
  Status Reopen(const std::filesystem::path& folder, uint64_t max_bytes);

  // Whether some failure lay with the files' contents, not with the disk or the permissions.
  bool IsDamaged() const { return is_damaged_; }

 private:
  // Whether there is a database. Fails if there are only the remains of one.
  Result<bool> Find(const std::filesystem::path& folder);
  Status Check(const rocksdb::Status& status);
  Status CheckWrite(const rocksdb::Status& status);

  std::unique_ptr<rocksdb::DB> db_;
  std::unique_ptr<rocksdb::WriteBatch> batch_;
  bool logs_commits_ = false;
  std::atomic<bool> is_damaged_ = false;
  std::atomic<bool> is_stuck_ = false;
};

}  // namespace granary
