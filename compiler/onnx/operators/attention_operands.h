// What the attention operators of all domains share: splitting heads, and building the primitive
// that ir/graph/attention.h describes.
#pragma once

#include <cstdint>
#include <optional>

#include "compiler/onnx/operators/node_reader.h"
#include "ir/graph/op.h"
#include "support/error.h"

namespace granary::onnx_import {

// These convert [batch, sequence, heads * size] to [batch, heads, sequence, size], and back.
Result<Value> SplitHeads(const Result<Value>& x, int64_t heads);
Result<Value> JoinHeads(const Result<Value>& x);

// The steps by which scores become probabilities, numbered as ONNX's qk_matmul_output_mode is.
enum class ScoreStage : uint8_t { kScaled, kCapped, kMasked, kProbabilities };

struct AttentionOperands {
  // Widens three tensors [batch, heads, sequence, size], and checks that they suit each other. The
  // keys and values may have fewer heads. The default scale is 1 / sqrt(size).
  static Result<AttentionOperands> Of(const Value& queries, const Value& keys, const Value& values,
                                      std::optional<float> scale);

  const Expr& QueryCount() const { return queries.shape[2]; }
  const Expr& KeyCount() const { return keys.shape[2]; }

  // Adds `term`, which must broadcast to [batch, heads, queries, keys], to the bias.
  Status AddToBias(const Result<Value>& term);

  // Returns the result, as [batch, heads, queries, size].
  Result<Value> Attend() const;
  // The primitive does not output its scores, so this recomputes them. There must be no sink.
  Result<Value> Scores(ScoreStage stage) const;

  Value queries;
  Value keys;  // Its layout is that of the queries: it is not yet transposed.
  Value values;
  Value scale;
  std::optional<Value> bias;
  std::optional<Value> offset;
  std::optional<Value> length;
  std::optional<Value> sink;
  // The caller sets `window`, `softcap` and `zeroes_masked`. The rest follows from the operands.
  Attributes attributes;
};

}  // namespace granary::onnx_import
