// The products that float and quantised operators share, in ONNX's layouts.
#pragma once

#include <functional>
#include <optional>

#include "compiler/frontend/graph_builder.h"
#include "compiler/onnx/operators/node_reader.h"
#include "support/error.h"

namespace granary::onnx_import {

// A vector is a row on the left and a column on the right, and its added axis is dropped again.
Result<Value> MatMul(const Value& a, const Value& b);
// The same, with `multiply` for the product of two matrices.
Result<Value> MatMul(const Value& a, const Value& b,
                     const std::function<Result<Value>(const Value&, const Value&)>& multiply);

// Reads the attributes of a Conv from `node`.
Result<Value> Convolve(NodeReader& node, const Value& x, const Value& filter,
                       const std::optional<Value>& bias);

}  // namespace granary::onnx_import
