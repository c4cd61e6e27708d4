// Reads the rows of a closed database straight from its SST files and logs, and writes them back as
// a new database. No file needs to be intact, and almost no free disk is needed: each old file is
// deleted as soon as its rows are in new ones, or are in memory if the disk is full.
//
// It holds every key in memory. No row on the disk changes before Save. The caller must have the
// folder to itself.
#pragma once

#include <cstdint>
#include <filesystem>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cache/row_store.h"
#include "cache/sst_file.h"

namespace granary {

class Salvage final : public RowStore {
 public:
  explicit Salvage(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // Returns whether the disk accepts a write after some space is freed. If it does not, as when
  // others have a prior claim to the space, Save would lose rows. This deletes only files that no
  // database needs.
  Result<bool> CanReuseRoom() const;

  // Finds the latest version of each row that is not damaged.
  Status Load();

  Result<std::optional<std::string>> Get(std::string_view key) override;
  Status ForEach(std::string_view key_prefix, const Visitor& visit) override;
  void Put(std::string_view key, std::string_view value) override;
  void Delete(std::string_view key) override;
  Status Commit() override;
  void Clear() { rows_.clear(); }

  // Replaces the database. Returns false if the rows do not fit on the disk, and may then be called
  // again with fewer. After a failure or a kill the database reads as damaged, and the next Salvage
  // finds all rows but those that were only in memory.
  Result<bool> Save();

 private:
  struct File {
    std::filesystem::path path;
    size_t rows = 0;  // How many of its rows are not yet saved elsewhere.
  };

  struct Row {
    uint64_t sequence = 0;
    File* file = nullptr;              // Null if the row exists only in memory.
    std::optional<std::string> value;  // None if it must be read from the file.
  };

  using RowMap = std::map<std::string, Row, std::less<>>;
  using Cursor = RowMap::reverse_iterator;

  Result<std::optional<std::string>> ValueOf(const RowMap::value_type& row);
  Status Remove(File& file);
  Status RemoveAllButRows();
  // Saves about one file's worth of rows, and steps past them. Returns that file, or null if
  // there is no room for it.
  Result<File*> SaveNextFile(Cursor& next);
  // Moves the old file that is needed next into memory. Returns false if there is none left, or if
  // too much is in memory already.
  Result<bool> MakeRoom(Cursor next);

  std::filesystem::path folder_;
  std::list<File> files_;
  RowMap rows_;
  std::vector<std::pair<std::string, std::optional<std::string>>> changes_;
  std::map<const File*, std::unique_ptr<SstFile>> open_files_;
  uint64_t last_file_number_ = 0;
};

}  // namespace granary
