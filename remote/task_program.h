// Identifies the executables that run tasks by their paths and digests. The digests are in every
// key, and the files are inputs of every remote action.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cache/cache.h"
#include "executor/process_pool.h"

namespace granary {

struct ProgramFile {
  std::filesystem::path path;
  SizedDigest digest;

  // Fails unless the file still has that digest. A process hashes the file only the first time, and
  // again after it has changed. It is thread-safe.
  Status Check() const;
};

struct TaskProgram : ProgramFile {
  std::optional<ProgramFile> ptxas;  // The assembler that it starts for a GPU's kernels.

  std::vector<ProgramFile> Files() const {
    return ptxas ? std::vector<ProgramFile>{*this, *ptxas} : std::vector<ProgramFile>{*this};
  }

  // Returns the arguments that go before those that ServeTasks reads.
  std::vector<std::string> Arguments() const;

  // Its processes return a result only if the files still match their digests. The
  // pool reads no file before its first task, so a warm build does not pay for the check.
  std::unique_ptr<ProcessPool> MakePool(int width) const;
};

}  // namespace granary
