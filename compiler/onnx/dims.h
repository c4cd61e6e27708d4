// Fixes the symbolic dimensions of a model's inputs from --dim.
#pragma once

#include <optional>

#include "compiler/onnx/import.h"
#include "compiler/onnx/model.h"
#include "support/error.h"

namespace granary::onnx_import {

// Fails if `dims` names a dimension that no input has, or leaves one unfixed.
Status CheckDims(const Model& model, const FixedDims& dims);

// The extents of `tensor`, if it has a shape and `dims` fixes what that leaves open.
std::optional<Ints> ResolveExtents(const DeclaredTensor& tensor, const FixedDims& dims);

}  // namespace granary::onnx_import
