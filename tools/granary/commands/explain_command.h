// `granary explain` says which kernels a build would compile, and why.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "tools/granary/common/model_options.h"

namespace granary {

struct ExplainOptions : ModelOptions {
  std::filesystem::path model;
  std::optional<std::string> name;  // By default, the stem of `model`.
  bool is_json = false;
};

Status RunExplain(const ExplainOptions& options);

}  // namespace granary
