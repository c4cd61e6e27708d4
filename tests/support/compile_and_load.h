// Compiles a model with the same driver and tasks as `granary compile`, and loads it into the
// test's process.
#pragma once

#include <string_view>

#include "compiler/onnx/import.h"
#include "support/error.h"
#include "tools/model_io/loaded_model.h"

namespace granary {

// All calls in a process share one store, which starts empty, and one pool of task processes. The
// test needs CUDA_ENV from tests/cuda/environment.bzl, with which a GPU model runs on the fake
// driver.
Result<LoadedModel> CompileAndLoad(ImportedModel model, std::string_view target = "native");

}  // namespace granary
