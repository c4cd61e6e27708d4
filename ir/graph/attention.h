// The attention primitive computes softmax(q k) v for q [batch..., m, d], k [batch..., d, n] and v
// [batch..., n, e]. Its attributes modify that, and apply in this order:
//
// - `groups`: The last batch axis counts heads, and each head of k and v serves this many
//   consecutive heads of q. The other batch axes are equal.
// - `is_scaled`: The scores are multiplied by the input `scale`, which has one element.
// - `softcap`: Unless it is zero, each score s becomes softcap * tanh(s / softcap). The input
//   `bias`, if there is one, is added after that.
// - `has_mask`: Where the input `mask` is false, the input `fill` replaces the score.
// - `window`: It is [left, right]. Query i stands at position `offset` + i, where `offset` is an
//   input, and attends only to the keys from `left` before that position to `right` after it.
//   Either may be kUnboundedWindow. A `right` of 0 makes attention causal.
// - `is_padded`: Only the first `length` keys and values count, where `length` is an input. What
//   the others hold has no effect.
// - `has_sink`: The input `sink` is one more score in each softmax. No value goes with it, so the
//   keys' probabilities add up to less than one.
// - `zeroes_masked`: A bias of -inf masks a key whatever its score, and a query whose keys are all
//   masked gives zeros instead of NaN.
// - `zeroes_nan`: A probability that is NaN counts as zero.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "ir/graph/op.h"

namespace granary {

inline constexpr int64_t kUnboundedWindow = -1;

// Gives the positions of an attention node's optional inputs. Those that are present follow v, in
// the order of these fields.
struct AttentionInputs {
  // Returns nullopt if a node with these attributes cannot have `count` inputs.
  static std::optional<AttentionInputs> Of(const Attributes& attributes, size_t count);

  std::optional<size_t> bias;  // It broadcasts to [batch..., m, n].
  std::optional<size_t> scale;
  // These two are i64, and broadcast to [batch..., 1, 1]. With groups, all heads share them.
  std::optional<size_t> offset;
  std::optional<size_t> length;
  std::optional<size_t> sink;  // It broadcasts to [batch..., m, 1].
  // These two broadcast as the bias does, and the mask holds bools.
  std::optional<size_t> mask;
  std::optional<size_t> fill;
};

}  // namespace granary
