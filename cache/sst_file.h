// Reads and writes RocksDB's sorted files of rows (SST files) one at a time, without a database.
// Damage is not a failure here: the rows that it hides are skipped.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "support/error.h"

namespace rocksdb {
class Iterator;
class SstFileReader;
struct Options;
}  // namespace rocksdb

namespace granary {

struct RowVersion {
  std::string_view key;
  std::optional<std::string_view> value;  // None if this version deletes the row.
  uint64_t sequence;                      // A later version of a row has a higher one.
};

class SstFile {
 public:
  using Visitor = std::function<void(const RowVersion&)>;

  // A file whose index is damaged reads as empty.
  static Result<std::unique_ptr<SstFile>> Open(const std::filesystem::path& path);
  ~SstFile();

  // Visits the rows of the intact blocks in no particular order. A row may be visited twice.
  Status ForEach(const Visitor& visit);
  Result<std::optional<std::string>> Get(std::string_view key);

  // Does the same as ForEach, for a write-ahead log.
  static Status ForEachInLog(const std::filesystem::path& log, const Visitor& visit);

 private:
  SstFile();
  static Result<std::unique_ptr<SstFile>> Open(const std::string& path,
                                               const rocksdb::Options& options);

  std::unique_ptr<rocksdb::SstFileReader> reader_;
  std::unique_ptr<rocksdb::Iterator> row_;  // Null if the file cannot be read at all.
};

// Writes the rows as one file. Returns false, and leaves no file, if the disk has no room for it.
Result<bool> WriteSstFile(const std::filesystem::path& path,
                          const std::map<std::string_view, std::string>& rows);

}  // namespace granary
