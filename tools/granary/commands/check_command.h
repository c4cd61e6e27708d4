// `granary check` lists every reason why some models cannot be compiled.
#pragma once

#include <filesystem>
#include <vector>

#include "tools/granary/common/import_options.h"

namespace granary {

struct CheckOptions : ImportOptions {
  std::vector<std::filesystem::path> models;
  bool prints_json = false;
};

Status RunCheck(const CheckOptions& options);

}  // namespace granary
