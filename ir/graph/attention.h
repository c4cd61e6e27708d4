// The attention primitive, which is softmax(q k) v for q [batch..., m, d], k [batch..., d, n] and
// v [batch..., n, e]. Its attributes add to that, in this order:
//
//   groups         The last batch axis counts heads. Each head of k and v serves so many
//   neighbouring
//                  heads of q. The other batch axes are equal.
//   is_scaled      The scores are multiplied by an input of one element.
//   softcap        If it is not zero, each score s becomes softcap * tanh(s / softcap).
//                  A bias, if there is one, is added here.
//   window         [left, right]. Query i stands at the position offset + i, where `offset` is an
//                  input. It sees only the keys from `left` before that position to `right` after
//                  it. Either may be kUnboundedWindow, and a `right` of 0 makes attention causal.
//   is_padded      Only the first `length` keys and values exist, where `length` is an input. What
//                  the others hold makes no difference.
//   zeroes_masked  A bias of -inf hides a key whatever its score, and a query that sees no key
//   gives
//                  zeros instead of NaN.
//   zeroes_nan     Any probability that is NaN counts as zero.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "ir/graph/op.h"

namespace granary {

inline constexpr int64_t kUnboundedWindow = -1;

// Where an attention node has its optional inputs. Those that it has follow v in this order.
struct AttentionInputs {
  // Nothing if `count` inputs do not suit the attributes.
  static std::optional<AttentionInputs> Of(const Attributes& attributes, size_t count);

  std::optional<size_t> bias;  // Broadcasts to [batch..., m, n].
  std::optional<size_t> scale;
  // These two are i64, and broadcast to [batch..., 1, 1]. With groups, all heads share them.
  std::optional<size_t> offset;
  std::optional<size_t> length;
};

}  // namespace granary
