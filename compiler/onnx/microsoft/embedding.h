// EmbedLayerNormalization, in a form that QEmbedLayerNormalization shares. Their first eight inputs
// and first two outputs are the same, but for the types of the tables, gamma and beta.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>

#include "compiler/onnx/operators/node_reader.h"
#include "support/error.h"

namespace granary::onnx_import {

// Converts `stored`, which holds elements of input `index`, to f32. It is given the rows that were
// looked up in the tables of words (2), positions (3) and segments (4), gamma (5) and beta (6).
using EmbeddingDecoder = std::function<Result<Value>(size_t index, const Value& stored)>;

struct Embeddings {
  Value sum;  // Both are f32 [batch, sequence, hidden].
  Value normalized;
};

// Looks up the tokens, and sets the output mask_index. It reads the first eight inputs, and the
// attribute epsilon. Without `position_ids`, each sequence counts from 0.
Result<Embeddings> EmbedTokens(NodeReader& node, const std::optional<Value>& position_ids,
                               const EmbeddingDecoder& decode);

}  // namespace granary::onnx_import
