#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "compiler/onnx/import.h"
#include "compiler/plan/plan_model.h"
#include "compiler/target/target.h"

namespace granary {

// All that decides a model's code and weights, but for its name.
struct ModelSource {
  std::filesystem::path path;
  FixedDims dims;
  BoundInputs bound;
  Target target;
  std::string build_id;  // Of the programs that the scheduler runs.
  ExternSymbols externs;
  VariantOptions variants;
  DeclaredData declared;

  Result<ImportedModel> Import() const { return ImportOnnx(path, dims, bound, externs, declared); }
};

// The files that it becomes.
struct ModelOutput {
  std::string name;
  std::filesystem::path folder;
  bool embeds_weights = false;

  std::vector<std::filesystem::path> Paths() const {
    return {folder / (name + ".h"), folder / ("lib" + name + ".a"), folder / ("lib" + name + ".so"),
            folder / (name + ".weights"), folder / (name + ".json")};
  }
};

}  // namespace granary
