#include "cache/rocksdb_setup.h"

#include <rocksdb/env.h>
#include <rocksdb/table.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstdarg>
#include <memory>
#include <system_error>

namespace granary {
namespace {

// RocksDB ends the process if it cannot map a block cache or a thread's stack. This holds all that
// it maps for one operation.
constexpr size_t kHeadroomBytes = size_t{48} << 20;

// By default, every open would leave another log file.
class SilentLogger final : public rocksdb::Logger {
 public:
  using rocksdb::Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

bool HasHeadroom() {
  void* pages =
      mmap(nullptr, kHeadroomBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return pages != MAP_FAILED && munmap(pages, kHeadroomBytes) == 0;
}

// RocksDB keeps only the text of most system errors, not their numbers.
bool IsSystemError(const rocksdb::Status& status, int number) {
  return status.IsIOError() && status.ToString().ends_with(std::generic_category().message(number));
}

}  // namespace

Result<rocksdb::Options> RocksDbOptions() {
  if (!HasHeadroom()) return Fail("out of memory");
  rocksdb::Options options;
  options.create_if_missing = true;
  options.info_log = std::make_shared<SilentLogger>();
  options.compression = rocksdb::kLZ4Compression;
  // A row that does not fit in a block starts the next one. So a large blob has a block to itself,
  // and damage to it loses no other result.
  options.table_factory->GetOptions<rocksdb::BlockBasedTableOptions>()->block_size_deviation = 99;
  options.target_file_size_base = kSstFileBytes;
  options.max_bytes_for_level_base = kSstFileBytes;
  // Each commit is valid without the earlier ones, so those after a damaged one are kept.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kSkipAnyCorruptedRecords;

  // Opening starts no threads, and reads a table only when a key leads to it.
  options.max_open_files = 64;
  options.max_file_opening_threads = 1;
  options.skip_stats_update_on_db_open = true;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.allow_fallocate = false;
  return options;
}

bool IsDamage(const rocksdb::Status& status) {
  return status.IsCorruption() || status.IsPathNotFound() || status.IsNotSupported() ||
         IsSystemError(status, EIO);
}

bool IsLackOfRoom(const rocksdb::Status& status) {
  return status.IsNoSpace() || IsSystemError(status, EDQUOT);
}

}  // namespace granary
