// The products that float and quantised operators share, in ONNX's layouts.
#pragma once

#include <optional>

#include "compiler/onnx/builder.h"
#include "compiler/onnx/node_reader.h"
#include "support/error.h"

namespace granary::onnx_import {

// A vector is a row on the left and a column on the right, and its added axis is dropped again.
Result<Value> MatMul(const Value& a, const Value& b);

// Reads the attributes of a Conv from `node`.
Result<Value> Convolve(NodeReader& node, const Value& x, const Value& filter,
                       const std::optional<Value>& bias);

}  // namespace granary::onnx_import
