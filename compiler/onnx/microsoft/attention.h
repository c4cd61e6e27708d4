// The part of ONNX Runtime's Attention that follows its projections, which QAttention shares.
#pragma once

#include <optional>

#include "compiler/onnx/operators/node_reader.h"
#include "support/error.h"

namespace granary::onnx_import {

// The optional inputs of the same names, whose positions differ between the operators.
struct AttentionContext {
  std::optional<Value> mask_index;
  std::optional<Value> past;
  std::optional<Value> attention_bias;
};

// Returns the first output, and sets the second, the present state. `projections` is [batch,
// sequence, columns]: the queries, keys and values side by side, with their bias added. The past
// has its type, and so do both outputs. It reads all of the node's attributes.
Result<Value> AttendToProjections(NodeReader& node, const Result<Value>& projections,
                                  const AttentionContext& context);

}  // namespace granary::onnx_import
