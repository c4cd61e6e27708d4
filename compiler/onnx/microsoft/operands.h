// Ways of reading a node that ONNX Runtime's operators have in common.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "compiler/onnx/operators/attention_operands.h"
#include "compiler/onnx/operators/node_reader.h"
#include "support/error.h"

namespace granary::onnx_import {

// Returns an input that follows an optional one. Fails if it is omitted.
Result<Value> RequiredInput(NodeReader& node, size_t index);

// Returns the 8-bit tensor `x` as f32. Its one scale and its one zero point are the inputs at those
// indices, and the zero point is 0 if omitted.
Result<Value> DequantizeWith(NodeReader& node, const Result<Value>& x, size_t scale_index,
                             size_t zero_point_index);

// Fails if the integer attribute `name` is other than 0. The optimiser writes out the defaults of
// attributes, so those of a feature that Granary lacks must still be read.
Status RefuseFeature(NodeReader& node, std::string_view name);

// Returns the attribute "scale" of an attention operator, in which 0 asks for the default.
std::optional<float> ReadAttentionScale(NodeReader& node);

// Adds the input attention_bias, [batch or 1, heads or 1, queries, keys], to the scores.
Status AddAttentionBias(AttentionOperands& operands, const Value& bias);

// Returns `x`, or fails with a message that names its `role` if it has another rank.
Result<Value> OfRank(const Result<Value>& x, int64_t rank, std::string_view role);

// Returns `vector` widened, and checks that it has an element for each index of x's last axis.
Result<Value> PerColumn(const Result<Value>& vector, const Result<Value>& x, std::string_view role);
// Adds input `index` to each row of `x`, if the node has that input.
Result<Value> AddBias(const Result<Value>& x, NodeReader& node, size_t index,
                      std::string_view role = "bias");

}  // namespace granary::onnx_import
