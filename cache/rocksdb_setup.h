// Configures RocksDB for the store, and classifies its failures.
#pragma once

#include <rocksdb/options.h>
#include <rocksdb/status.h>

#include <cstdint>

#include "support/error.h"

namespace granary {

// A writer compacts while it holds the lock, so files are small to keep each compaction short.
inline constexpr uint64_t kSstFileBytes = uint64_t{8} << 20;

// Fails if the process has too little memory left for RocksDB to start.
Result<rocksdb::Options> RocksDbOptions();

// Returns whether the failure comes from a file's contents, and not from room, limits or
// permissions.
bool IsDamage(const rocksdb::Status& status);
// Returns whether the disk is full, or the user's quota is used up.
bool IsLackOfRoom(const rocksdb::Status& status);

}  // namespace granary
