// The flags that every command which compiles a model has.
#pragma once

#include <filesystem>
#include <string>

#include "compiler/driver/host.h"
#include "compiler/driver/source.h"
#include "tools/granary/import_options.h"
#include "tools/granary/task_runner.h"
#include "tools/task/build_id.h"

namespace granary {

struct ModelOptions : ImportOptions {
  std::string target = "native";
  TaskOptions tasks;

  Result<ModelSource> SourceOf(const std::filesystem::path& model) const {
    return ModelSource{model, dims, GRANARY_TRY(ReadBoundInputs()),
                       GRANARY_TRY(ResolveTarget(target)), BuildId()};
  }
};

// Those of `compile` and `batch`.
struct BuildOptions : ModelOptions {
  std::filesystem::path folder;
  bool embeds_weights = false;
  std::filesystem::path report;  // None if empty, as is the next.
  std::filesystem::path trace;
};

}  // namespace granary
