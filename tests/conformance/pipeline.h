#pragma once

#include <filesystem>

#include "compiler/onnx/import.h"
#include "support/error.h"
#include "tools/model_io/loaded_model.h"

namespace granary::conformance {

// Compiles for this machine as `granary` does. All calls share one store, which starts empty, and
// one pool of warm task processes.
Result<LoadedModel> CompileAndLoad(const std::filesystem::path& model,
                                   const BoundInputs& bound = {});

}  // namespace granary::conformance
