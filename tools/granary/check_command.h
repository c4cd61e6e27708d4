// `granary check`: lists all that stands in the way of compiling some models.
#pragma once

#include <filesystem>
#include <vector>

#include "compiler/onnx/import.h"

namespace granary {

struct CheckOptions {
  std::vector<std::filesystem::path> models;
  FixedDims dims;
};

Status RunCheck(const CheckOptions& options);

}  // namespace granary
