// Describes the two ends of a build: the model with its options, and the files that it becomes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "compiler/onnx/import.h"
#include "compiler/plan/plan_model.h"
#include "compiler/target/target.h"

namespace granary {

// Everything that decides a model's code and weights, except its name.
struct ModelSource {
  std::filesystem::path path;
  FixedDims dims;
  BoundInputs bound;
  Target target;
  std::string build_id;  // Identifies the programs that run the tasks; see task/request.h.
  ExternSymbols externs;
  VariantOptions variants;
  DeclaredData declared;
  PortOptions ports;

  Result<ImportedModel> Import() const {
    return ImportOnnx(path, dims, bound, externs, declared, ports);
  }
};

// Returns what reports call the model at `path`, whose files are called `name`. That is the same,
// unless the name says nothing: NAME/model.onnx and NAME/onnx/model.onnx are both NAME.
std::string NameInReports(const std::filesystem::path& path, const std::string& name);

enum class OutputKind : uint8_t { kHeader, kStaticLibrary, kSharedLibrary, kWeights, kManifest };

// Returns what a file is called for a model of this name, such as libNAME.so.
std::string FileName(OutputKind kind, const std::string& model_name);

// Says where a model's files go, and what they are called.
struct ModelOutput {
  std::string name;
  std::filesystem::path folder;
  bool embeds_weights = false;

  // Returns the path of the file of each OutputKind.
  std::vector<std::filesystem::path> Paths() const;
};

}  // namespace granary
