// The flags that every command which reads a model has.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "compiler/onnx/import.h"

namespace granary {

struct ImportOptions {
  FixedDims dims;
  std::map<std::string, std::filesystem::path> bound_files;  // By the input's name.
  ExternSymbols externs;
  DeclaredData declared;

  Result<BoundInputs> ReadBoundInputs() const;
};

}  // namespace granary
