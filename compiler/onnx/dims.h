// Checks --dim and --bind against a model's inputs.
#pragma once

#include "compiler/onnx/file/model.h"
#include "compiler/onnx/import.h"
#include "support/error.h"

namespace granary::onnx_import {

// `dims`, and the dimensions that the shapes of the bound inputs fix. Fails if either names what
// the model does not have, or if they disagree with it or with each other.
Result<FixedDims> ResolveDims(const ModelGraph& graph, FixedDims dims, const BoundInputs& bound);

}  // namespace granary::onnx_import
