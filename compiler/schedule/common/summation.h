// Blocked summation. Each addition to an f32 sum rounds, and with terms that are alike the errors
// all fall the same way. So a long sum is taken in blocks, and the blocks' sums go into a total of
// their own. However many terms there are, the error stays below 1e-5 of the sum of magnitudes.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "ir/expr/ranges.h"
#include "ir/loops/loops.h"

namespace granary {

// So many additions of equal terms lose at most 8e-6 of their sum.
inline constexpr int64_t kMaxRunningAdditions = 384;

// How the steps of a loop that adds to a sum are cut into blocks.
struct SumBlocks {
  int64_t steps;  // In each block.
  DType total_type;
};

// The most iterations that a loop with this extent may have.
int64_t MostSteps(const Expr& extent, const Ranges& ranges);

// For a loop of `steps` that each round the sum `additions` times, and that itself runs `repeats`
// times. Nothing if one running sum is accurate enough.
std::optional<SumBlocks> ChooseSumBlocks(ExprKind combiner, DType dtype, int64_t steps,
                                         int64_t additions, int64_t repeats = 1);

// The total that goes with a sum in registers. Both are loads, at the same index.
struct BlockedSum {
  // `loop` tells apart the totals of nested loops.
  BlockedSum(const Expr& sum, DType total_type, std::string_view loop = "");

  Allocate AllocateTotals(int64_t count) const;
  Store ClearTotal() const;
  // Adds the sum to the total, and starts it again.
  Block EndBlock() const;
  // Leaves the total in the sum, after the last block has ended.
  Store Finish() const;

  Expr sum;
  Expr total;
};

// Runs `end_block` if `step` is the last of a block.
If AtEndOfBlock(const Expr& step, const SumBlocks& blocks, Block end_block);

}  // namespace granary
