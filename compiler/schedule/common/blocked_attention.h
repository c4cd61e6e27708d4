// Builds a CPU's loops for attention, in the manner of FlashAttention. A work item takes a block of
// rows through the keys, a block at a time, with an online softmax. So a thread's scratch holds one
// block of each, however long the sequences are. For each block of keys, a tile of rows
//
//   multiplies its queries by the keys,
//   turns those scores into weights, and updates its largest logits and its totals, and
//   multiplies the weights by the values, and adds that to its rescaled sums.
//
// Many rows first pack the keys and values in panels, as a matrix product would. A few rows would
// not repay that, and stream them from where they are, in parts (key_parts.h). Memory is quickest
// when it is read in order, so they take small blocks, and take each through all the heads that lie
// side by side. If the number of rows is symbolic, there is a loop for each version.
//
// A tile skips the keys at either end of a block that are masked for all its rows. That changes no
// result, because it does so only where their values, and what a bias is added to, are finite.
#pragma once

#include <cstddef>
#include <functional>

#include "compiler/schedule/common/stages.h"
#include "ir/loops/loops.h"

namespace granary {

// Returns statements for the top level of a kernel, which compute all of the stage. It passes each
// serial loop whose iterations are independent through `on_threads`.
// Fails unless the stage has an AttentionView, and the schedule's AttentionTiling is within bounds.
Result<Block> BuildBlockedAttention(const Stages& stages, size_t stage,
                                    const std::function<For(For)>& on_threads);

}  // namespace granary
