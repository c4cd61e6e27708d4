// `granary inspect` prints a model at one point of the pipeline, or times the pipeline's passes.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "compiler/driver/inspect.h"
#include "tools/granary/common/model_options.h"

namespace granary {

// Exactly one of `view`, `after_pass` and `lists_passes` is set.
struct InspectOptions : ModelOptions {
  std::filesystem::path model;
  std::optional<View> view;
  std::string after_pass;
  bool lists_passes = false;
};

Status RunInspect(const InspectOptions& options);

}  // namespace granary
