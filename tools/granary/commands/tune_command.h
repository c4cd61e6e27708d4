// `granary tune` searches for faster schedules of models' kernels, and keeps them as records.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "compiler/tune/search.h"
#include "tools/granary/common/model_options.h"

namespace granary {

struct TuneOptions : ModelOptions {
  std::vector<std::filesystem::path> models;  // Files, folders and manifests.
  std::filesystem::path output;               // The file of records.
  std::vector<std::filesystem::path> merged_files;
  int seconds = 300;
  int threads = 1;
  std::vector<FixedDims> sizes;  // Each model is measured at each of these sizes.
  bool again = false;
  bool prunes = false;
  std::string processor;  // If empty, this machine measures.
  std::string cost_model = "trees";
  std::filesystem::path cost_model_file;  // This and `log` are not written if empty.
  std::filesystem::path log;
  Strategy strategy = Strategy::kFromRule;
  std::optional<int64_t> trials;
  uint32_t seed = 0;
};

Status RunTune(const TuneOptions& options);

}  // namespace granary
