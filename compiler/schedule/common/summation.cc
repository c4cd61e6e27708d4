#include "compiler/schedule/common/summation.h"

#include <algorithm>
#include <utility>

#include "ir/expr/arithmetic.h"
#include "ir/graph/graph.h"
#include "ir/tensor/program.h"

namespace granary {
namespace {

// With no more blocks than this, the total can stay in f32. That adds little error, and takes half
// the registers of f64.
constexpr int64_t kMaxNarrowBlocks = 64;

}  // namespace

Expr Combine(ExprKind combiner, const Expr& so_far, const Expr& term) {
  if (combiner == ExprKind::kAdd && term.kind() == ExprKind::kMul && IsFloat(term.dtype())) {
    return Expr::Make(ExprKind::kMulAdd, {term.operand(0), term.operand(1), so_far});
  }
  if (combiner == ExprKind::kAdd && IsDot(term.kind()) && term.operand(0).AsInteger() == 0) {
    std::vector<Expr> operands = term.operands();
    operands.front() = so_far;
    return term.WithOperands(std::move(operands));
  }
  return Expr::Make(combiner, {so_far, term});
}

int64_t MaxTripCount(const Expr& extent, const Ranges& ranges) {
  return std::clamp<int64_t>(ranges.Of(extent).value_or(Interval{}).max, 1, kMaxElements);
}

std::optional<SumBlocks> ChooseSumBlocks(ExprKind combiner, DType dtype, int64_t steps,
                                         int64_t additions, int64_t repeats) {
  const DType wide = RunningType(combiner, dtype);
  const int64_t most_steps = std::max<int64_t>(kMaxRunningAdditions / additions, 1);
  if (wide == dtype || steps <= most_steps / repeats) return std::nullopt;
  const int64_t blocks = CeilQuotient(steps, most_steps);
  return SumBlocks{CeilQuotient(steps, blocks),
                   blocks <= kMaxNarrowBlocks / repeats ? dtype : wide};
}

BlockedSum::BlockedSum(const Expr& sum, DType total_type, std::string_view loop)
    : sum(sum),
      total(Expr::Load(Format("{}_{}total", sum.name(), loop), total_type, sum.operands())) {}

Allocate BlockedSum::AllocateTotals(int64_t count) const {
  return {Memory::kRegisters, {total.name(), total.dtype(), count}};
}

Store BlockedSum::ClearTotal() const { return StoreInto(total, Expr::Number(total.dtype(), 0)); }

Block BlockedSum::EndBlock() const {
  return {StoreInto(total, total + Expr::Cast(total.dtype(), sum)),
          StoreInto(sum, Expr::Number(sum.dtype(), 0))};
}

Store BlockedSum::Finish() const { return StoreInto(sum, Expr::Cast(sum.dtype(), total)); }

If AtEndOfBlock(const Expr& step, const SumBlocks& blocks, Block end_block) {
  return {Equal(FloorMod(step, blocks.steps), blocks.steps - 1), std::move(end_block)};
}

}  // namespace granary
