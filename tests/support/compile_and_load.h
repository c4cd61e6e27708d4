// Compiles as `granary` does. All calls share one store, which starts empty, and one pool of warm
// task processes. A GPU's model runs on the fake driver; see tests/cuda/environment.bzl.
#pragma once

#include <string_view>

#include "compiler/onnx/import.h"
#include "support/error.h"
#include "tools/model_io/loaded_model.h"

namespace granary::conformance {

Result<LoadedModel> CompileAndLoad(ImportedModel model, std::string_view target = "native");

}  // namespace granary::conformance
