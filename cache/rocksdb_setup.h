// How the store configures RocksDB, and what RocksDB's failures mean to it.
#pragma once

#include <rocksdb/options.h>
#include <rocksdb/status.h>

#include <cstdint>

#include "support/error.h"

namespace granary {

// A writer merges files while it holds the lock, so they are small and each merge is short.
inline constexpr uint64_t kSstFileBytes = uint64_t{8} << 20;

// Fails if the process has too little memory left for RocksDB to start.
Result<rocksdb::Options> RocksDbOptions();

// Whether the failure lies with a file's contents, and not with room, limits or permissions.
bool IsDamage(const rocksdb::Status& status);
// Whether the disk, or the user's share of it, is full.
bool IsLackOfRoom(const rocksdb::Status& status);

}  // namespace granary
