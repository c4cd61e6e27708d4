// Blocked summation. Each addition to an f32 sum rounds, and when the terms are similar the errors
// accumulate instead of cancelling. So a long sum is cut into blocks, and the blocks' sums are
// added to a separate total. However many terms there are, the error stays below 1e-5 of the sum of
// their magnitudes.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "ir/expr/ranges.h"
#include "ir/loops/loops.h"

namespace granary {

// Returns one step of a reduction. A float sum of products becomes a multiply-add, and a dot
// product takes the sum so far as its own.
Expr Combine(ExprKind combiner, const Expr& so_far, const Expr& term);

// This many additions of equal terms lose at most 8e-6 of their sum.
inline constexpr int64_t kMaxRunningAdditions = 384;

// How the iterations of a loop that adds to a sum are cut into blocks.
struct SumBlocks {
  int64_t steps;  // The iterations in each block.
  DType total_type;
};

// Returns an upper bound, of at least 1, on the iterations of a loop with this extent.
int64_t MaxTripCount(const Expr& extent, const Ranges& ranges);

// Chooses the blocks for a loop of `steps` iterations that each add to the sum `additions` times,
// where the whole loop runs `repeats` times. Returns nothing if one running sum is accurate enough.
std::optional<SumBlocks> ChooseSumBlocks(ExprKind combiner, DType dtype, int64_t steps,
                                         int64_t additions, int64_t repeats = 1);

// A sum in registers and its total, as two loads at the same index, and the statements that
// maintain them.
struct BlockedSum {
  // `loop` goes into the total's name, to keep those of nested loops distinct.
  BlockedSum(const Expr& sum, DType total_type, std::string_view loop = "");

  Allocate AllocateTotals(int64_t count) const;
  Store ClearTotal() const;
  // Adds the sum to the total, and resets the sum to zero.
  Block EndBlock() const;
  // Copies the total back into the sum. It must follow the last EndBlock.
  Store Finish() const;

  Expr sum;
  Expr total;
};

// Returns code that runs `end_block` if iteration `step` is the last of a block.
If AtEndOfBlock(const Expr& step, const SumBlocks& blocks, Block end_block);

}  // namespace granary
