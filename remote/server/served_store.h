// A local store that `granary serve` may be holding, seen from another process.
#pragma once

#include <filesystem>
#include <memory>

#include "cache/local_store.h"
#include "remote/task_program.h"

namespace granary {

bool IsServed(const std::filesystem::path& folder);

// Each call goes through the store's server if it has one just then, and otherwise to the folder.
std::unique_ptr<Cache> MakeStore(const StoreOptions& options, const TaskProgram& program,
                                 StoreWarning warn);

struct ServedStats {
  StoreStats held;
  uint64_t max_bytes;  // The server's bound, which is the one that counts.
};

Result<ServedStats> AskServerForStats(const std::filesystem::path& folder);

}  // namespace granary
