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

// Returns the function that defines `node`, which may depend on its attributes and on the types of
// its inputs. An omitted input has no type. Fails if the node breaks the operator's specification,
// or if ONNX has no definition for it.
Result<ModelFunction> StandardFunction(const ModelNode& node, int64_t opset,
                                       std::span<const std::optional<StructInfo>> input_types);

}  // namespace granary::onnx_import
