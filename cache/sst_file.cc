#include "cache/sst_file.h"

#include <rocksdb/comparator.h>
#include <rocksdb/db.h>
#include <rocksdb/env.h>
#include <rocksdb/iterator.h>
#include <rocksdb/sst_file_reader.h>
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/utilities/types_util.h>
#include <unistd.h>

#include <bit>
#include <limits>
#include <vector>

#include "cache/rocksdb_setup.h"

namespace granary {
namespace {

// A range of keys that cannot be read is bisected this many times in search of intact blocks.
constexpr int kProbeDepth = 8;

Status UnlessDamage(const rocksdb::Status& status) {
  if (status.ok() || IsDamage(status)) return {};
  return Fail("{}", status.ToString());
}

// Returns nothing if the iterator is not at a row.
std::optional<RowVersion> VersionAt(const rocksdb::Iterator& row) {
  rocksdb::ParsedEntryInfo entry;
  if (!row.Valid() || !rocksdb::ParseEntry(row.key(), rocksdb::BytewiseComparator(), &entry).ok())
    return std::nullopt;
  RowVersion version{.key = entry.user_key.ToStringView(), .sequence = entry.sequence};
  if (entry.type == rocksdb::kEntryPut) version.value = row.value().ToStringView();
  return version;
}

void Seek(rocksdb::Iterator& row, std::string_view key) {
  std::string target;
  GRANARY_CHECK(rocksdb::GetInternalKeyForSeek(key, rocksdb::BytewiseComparator(), &target).ok());
  row.Seek(target);
}

// An iterator stops at a damaged block, and does not say where the next begins. So the rows behind
// one are found by seeking elsewhere, and walking from there to the damage on either side. A key's
// position is its first eight bytes, as a number.
class SstScan {
 public:
  SstScan(rocksdb::Iterator& row, const SstFile::Visitor& visit) : row_(row), visit_(visit) {}

  Status Run() {
    row_.SeekToFirst();
    const uint64_t low = GRANARY_TRY(Walk(&rocksdb::Iterator::Next, 0));
    if (row_.status().ok()) return {};
    row_.SeekToLast();
    const uint64_t high =
        GRANARY_TRY(Walk(&rocksdb::Iterator::Prev, std::numeric_limits<uint64_t>::max()));
    return Probe(low, high, kProbeDepth);
  }

 private:
  static uint64_t PositionOf(std::string_view key) {
    uint64_t bytes = 0;
    key.copy(reinterpret_cast<char*>(&bytes), sizeof(bytes));
    return std::byteswap(bytes);
  }

  std::optional<RowVersion> SeekTo(uint64_t position) {
    const uint64_t bytes = std::byteswap(position);
    Seek(row_, {reinterpret_cast<const char*>(&bytes), sizeof(bytes)});
    return VersionAt(row_);
  }

  // Returns the position of the last row that it reached, or else the one that it was given.
  Result<uint64_t> Walk(void (rocksdb::Iterator::*step)(), uint64_t position) {
    for (; const std::optional<RowVersion> version = VersionAt(row_); (row_.*step)()) {
      visit_(*version);
      position = PositionOf(version->key);
    }
    GRANARY_TRY(UnlessDamage(row_.status()));
    return position;
  }

  // Looks for intact blocks strictly between the two positions.
  Status Probe(uint64_t low, uint64_t high, int depth) {
    if (depth == 0 || high <= low || high - low < 2) return {};
    const uint64_t middle = low + ((high - low) / 2);
    const std::optional<RowVersion> found = SeekTo(middle);
    GRANARY_TRY(UnlessDamage(row_.status()));
    if (!found || PositionOf(found->key) >= high) {
      GRANARY_TRY(Probe(low, middle, depth - 1));
      return Probe(middle, high, depth - 1);
    }
    const uint64_t last = GRANARY_TRY(Walk(&rocksdb::Iterator::Next, middle));
    SeekTo(middle);
    const uint64_t first = GRANARY_TRY(Walk(&rocksdb::Iterator::Prev, middle));
    GRANARY_TRY(Probe(low, first, kProbeDepth));
    return Probe(last, high, kProbeDepth);
  }

  rocksdb::Iterator& row_;
  const SstFile::Visitor& visit_;
};

}  // namespace

SstFile::SstFile() = default;

SstFile::~SstFile() = default;

Result<std::unique_ptr<SstFile>> SstFile::Open(const std::filesystem::path& path) {
  return Open(path.string(), GRANARY_TRY(RocksDbOptions()));
}

Result<std::unique_ptr<SstFile>> SstFile::Open(const std::string& path,
                                               const rocksdb::Options& options) {
  std::unique_ptr<SstFile> file(new SstFile);
  file->reader_ = std::make_unique<rocksdb::SstFileReader>(options);
  const rocksdb::Status opened = file->reader_->Open(path);
  GRANARY_TRY(UnlessDamage(opened));
  if (opened.ok()) file->row_ = file->reader_->NewTableIterator();
  return file;
}

Status SstFile::ForEach(const Visitor& visit) {
  return row_ ? SstScan(*row_, visit).Run() : Status();
}

Result<std::optional<std::string>> SstFile::Get(std::string_view key) {
  if (!row_) return std::nullopt;
  Seek(*row_, key);
  GRANARY_TRY(UnlessDamage(row_->status()));
  const std::optional<RowVersion> version = VersionAt(*row_);
  if (!version || version->key != key || !version->value) return std::nullopt;
  return std::string(*version->value);
}

// Only RocksDB's RepairDB can read a log by itself. It converts the log to an SST file, here in
// memory.
Status SstFile::ForEachInLog(const std::filesystem::path& log, const Visitor& visit) {
  std::string bytes;
  GRANARY_TRY(UnlessDamage(rocksdb::ReadFileToString(rocksdb::Env::Default(), log, &bytes)));
  if (bytes.empty()) return {};
  const std::unique_ptr<rocksdb::Env> memory(rocksdb::NewMemEnv(rocksdb::Env::Default()));
  rocksdb::Options options = GRANARY_TRY(RocksDbOptions());
  options.env = memory.get();
  const std::filesystem::path folder = "/database";
  std::vector<std::string> names;
  GRANARY_TRY(UnlessDamage(memory->CreateDir(folder)));
  GRANARY_TRY(
      UnlessDamage(rocksdb::WriteStringToFile(memory.get(), bytes, folder / log.filename())));
  GRANARY_TRY(UnlessDamage(rocksdb::RepairDB(folder, options)));
  GRANARY_TRY(UnlessDamage(memory->GetChildren(folder, &names)));
  for (const std::string& name : names) {
    if (!name.ends_with(".sst")) continue;
    const std::unique_ptr<SstFile> file = GRANARY_TRY(Open((folder / name).string(), options));
    GRANARY_TRY(file->ForEach(visit));
  }
  return {};
}

Result<bool> WriteSstFile(const std::filesystem::path& path,
                          const std::map<std::string_view, std::string>& rows) {
  const rocksdb::Options options = GRANARY_TRY(RocksDbOptions());
  rocksdb::SstFileWriter writer({}, options);
  rocksdb::Status status = writer.Open(path);
  for (const auto& [key, value] : rows) {
    if (status.ok()) status = writer.Put(key, value);
  }
  if (status.ok()) status = writer.Finish();
  if (status.ok()) return true;
  unlink(path.c_str());
  if (IsLackOfRoom(status)) return false;
  return Fail("{}", status.ToString());
}

}  // namespace granary
