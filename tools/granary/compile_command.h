// `granary compile`: a model to a header, two libraries, weights and a manifest.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "tools/granary/model_options.h"

namespace granary {

struct CompileOptions : ModelOptions {
  std::filesystem::path model;
  std::filesystem::path folder;
  std::optional<std::string> name;  // By default, the stem of `model`.
  std::filesystem::path report;     // None if empty.
};

Status RunCompile(const CompileOptions& options);

}  // namespace granary
