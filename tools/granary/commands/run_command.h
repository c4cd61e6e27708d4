// `granary run` runs a compiled model on tensors from files, and can time or profile it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "support/error.h"

namespace granary {

struct RunOptions {
  std::filesystem::path folder;
  std::string name;  // May be empty if the folder holds one model.
  std::filesystem::path inputs;
  std::filesystem::path outputs;
  std::vector<std::filesystem::path> libraries;  // These define the extern functions.
  int threads = 1;
  uint64_t seed = 0;
  int repeats = 0;
  bool profiles = false;
};

Status RunModel(const RunOptions& options);

}  // namespace granary
