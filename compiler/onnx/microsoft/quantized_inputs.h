// Reads the inputs of quantised operators, among which optional zero points lie.
#pragma once

#include <cstddef>

#include "compiler/onnx/operators/node_reader.h"
#include "support/error.h"

namespace granary::onnx_import {

// Returns an input that follows an optional one. Fails if it is omitted.
Result<Value> RequiredInput(NodeReader& node, size_t index);

// Returns the input `index` as f32. It has one scale, and one zero point, which is 0 if omitted.
Result<Value> DequantizedInput(NodeReader& node, size_t index, size_t scale_index,
                               size_t zero_point_index);

}  // namespace granary::onnx_import
