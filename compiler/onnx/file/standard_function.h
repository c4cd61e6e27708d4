// The definitions that ONNX gives some of its operators in terms of others.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "compiler/onnx/file/model.h"
#include "ir/graph/struct_info.h"
#include "support/error.h"

namespace granary::onnx_import {

// The definition for `node`, which may depend on its attributes and on its inputs' types; an input
// that is left out has none. Fails if the node breaks the operator's specification.
Result<ModelFunction> StandardFunction(const ModelNode& node, int64_t opset,
                                       std::span<const std::optional<StructInfo>> input_types);

}  // namespace granary::onnx_import
