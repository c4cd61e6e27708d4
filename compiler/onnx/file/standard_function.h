// ONNX defines some of its operators as functions of other operators. This looks those definitions
// up in ONNX's schema registry.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "compiler/onnx/file/model.h"
#include "ir/graph/struct_info.h"
#include "support/error.h"

namespace granary::onnx_import {

// Returns the newest opset that the linked library knows. For a later one it gives that opset's
// definitions, which is right only for the operators that have not changed since.
int64_t NewestDefinedOpset();

// Returns the function that defines `node`, which may depend on its attributes and on the types of
// its inputs. An omitted input has no type. Fails if the ONNX library that we link has no
// definition that takes the node.
Result<ModelFunction> StandardFunction(const ModelNode& node, int64_t opset,
                                       std::span<const std::optional<StructInfo>> input_types);

}  // namespace granary::onnx_import
