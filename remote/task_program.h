// The programs that run tasks, which are also the inputs that every action has.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cache/cache.h"

namespace granary {

// The file is read only for an executor that lacks it.
struct ProgramFile {
  std::filesystem::path path;
  SizedDigest digest;
};

struct TaskProgram : ProgramFile {
  std::optional<ProgramFile> ptxas;  // What it starts for a GPU's kernels.

  std::vector<ProgramFile> Files() const {
    return ptxas ? std::vector<ProgramFile>{*this, *ptxas} : std::vector<ProgramFile>{*this};
  }

  // Those that come before the task program's own.
  std::vector<std::string> Arguments() const {
    if (!ptxas) return {};
    return {Format("--ptxas={}:{}", ptxas->digest.digest.Hex(), ptxas->path.string())};
  }
};

}  // namespace granary
