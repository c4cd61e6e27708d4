// Rotary position embedding, which is an operator and also a step of GroupQueryAttention.
#pragma once

#include "compiler/onnx/operators/node_reader.h"
#include "support/error.h"

namespace granary::onnx_import {

class Rotation {
 public:
  // Looks up `positions`, which are [batch or 1, sequence], in tables [positions, pairs]. The run
  // fails for one that is out of range. The two elements of a pair are neighbours if it
  // `is_interleaved`, and otherwise lie `pairs` apart.
  static Result<Rotation> At(const Result<Value>& positions, const Value& cos_cache,
                             const Value& sin_cache, bool is_interleaved);

  // Rotates the first 2 * pairs elements of each head of `x`, [batch, heads, sequence, size].
  Result<Value> Rotate(const Value& x) const;

 private:
  Value cosines_;  // Both are [batch or 1, 1, sequence, pairs].
  Value sines_;
  bool is_interleaved_ = false;
};

}  // namespace granary::onnx_import
