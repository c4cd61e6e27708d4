// `granary inspect`: prints a model at one stage of the pipeline.
#pragma once

#include <filesystem>

#include "compiler/driver/inspect.h"
#include "tools/granary/common/model_options.h"

namespace granary {

struct InspectOptions : ModelOptions {
  std::filesystem::path model;
  View view = View::kGraph;
};

Status RunInspect(const InspectOptions& options);

}  // namespace granary
