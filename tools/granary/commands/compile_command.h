// `granary compile` turns a model into a header, two libraries, a weights file and a manifest.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "tools/granary/common/model_options.h"

namespace granary {

struct CompileOptions : BuildOptions {
  std::filesystem::path model;
  std::optional<std::string> name;  // By default, the stem of `model`.
  bool writes_pkg_config = false;
  std::filesystem::path depfile;  // None if empty.
};

Status RunCompile(const CompileOptions& options);

}  // namespace granary
