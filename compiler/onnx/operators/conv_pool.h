// The pools, for operators that apply one to something other than their first input.
#pragma once

#include <string_view>

#include "compiler/onnx/operators/node_reader.h"
#include "support/error.h"

namespace granary::onnx_import {

// These pool `x`, which is in ONNX's layout, using the attributes of a pool from `node`.
Result<Value> AveragePool(NodeReader& node, const Value& x);
Result<Value> MaxPool(NodeReader& node, const Value& x);

// The `limits` of an operator that pools.
inline constexpr std::string_view kCeilMode =
    "ceil_mode with auto_pad VALID only if it changes nothing";

}  // namespace granary::onnx_import
