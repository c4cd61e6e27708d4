// The programs that run tasks, which are also the inputs that every action has.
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

  // Fails unless the file has that digest now. A process reads the file only the first time, and
  // again after it has changed. Thread-safe.
  Status Check() const;
};

struct TaskProgram : ProgramFile {
  std::optional<ProgramFile> ptxas;  // What it starts for a GPU's kernels.

  std::vector<ProgramFile> Files() const {
    return ptxas ? std::vector<ProgramFile>{*this, *ptxas} : std::vector<ProgramFile>{*this};
  }

  // Those that come before the task program's own.
  std::vector<std::string> Arguments() const;

  // These give a result only if it is the work of files with those digests, which are in its key.
  // The pool reads no file before its first task, so a warm build does not pay for that.
  std::unique_ptr<ProcessPool> MakePool(int max_processes) const;
  Result<std::unique_ptr<TaskProcess>> Spawn() const;
};

}  // namespace granary
