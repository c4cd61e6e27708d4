// Holds the options of every command that reads a model.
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
  PortOptions ports;

  // Reads the tensors that `bound_files` names.
  Result<BoundInputs> ReadBoundInputs() const;
};

}  // namespace granary
