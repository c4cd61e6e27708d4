#include "compiler/schedule/common/key_parts.h"

#include "compiler/schedule/common/summation.h"
#include "ir/expr/arithmetic.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

using enum ExprKind;
using enum LoopKind;

// The keys are cut until there are about this many work items.
constexpr int64_t kEnoughItems = 8;

}  // namespace

// Each block of keys is a block of the summation, and the rows' sums are its totals.
SumFormat SumFormat::Of(const AttentionView& view, int64_t block_keys) {
  const int64_t keys = MaxTripCount(view.keys(), {});
  const auto blocks = ChooseSumBlocks(
      kAdd, view.dtype(), MaxTripCount(CeilDiv(view.keys(), block_keys), {}), kMaxRunningAdditions);
  const DType dtype = blocks ? blocks->total_type : view.dtype();
  return {dtype, AttentionView::Headroom(dtype == view.dtype() ? keys : block_keys)};
}

void SumFormat::Finish(CodeScope& scope, const AttentionView& view, int64_t lanes,
                       const AttentionView::Place& row, const Expr& total, const LocalBuffer& sums,
                       const Expr& first) const {
  const Expr normalizer = scope.Define("normalizer", view.Normalizer(total, headroom));
  scope.Vectors(lanes, view.columns(), [&](CodeScope& each, const Expr& column) {
    const Expr sum =
        each.Define("attended", Expr::Cast(view.dtype(), sums[first + column] * normalizer));
    each.code.append_range(view.StoreEpilogue(row, column, sum, each.ranges));
  });
}

KeyParts::KeyParts(const AttentionView& view, const AttentionTiling& tiling, SumFormat format,
                   int64_t members, CodeScope& kernel)
    : view_(view), lanes_(tiling.lanes), few_rows_(tiling.few_rows), format_(format) {
  if (tiling.part_keys <= 0) return;
  const Expr enough = CeilDiv(kEnoughItems, Max(FloorDiv(view.batches(), members), 1));
  count_ = Simplify(Max(Min(FloorDiv(view.keys(), tiling.part_keys), enough), 1));
  if (count_ == 1) return;
  // Only fewer items than enough are cut, and rounding up adds at most one part to each.
  const int64_t slots = 2 * kEnoughItems * members * few_rows_;
  const auto scratch = [&](const std::string& name, DType dtype, const Expr& size) {
    return kernel.Allocate(Memory::kGlobalScratch, Format("{}_{}", view.name(), name), dtype, size);
  };
  parts_ = {scratch("part_largest", view.dtype(), slots),
            scratch("part_totals", format_.dtype, slots),
            scratch("part_sums", format_.dtype, view.columns() * slots)};
}

Expr KeyParts::Slot(const Expr& part, const Expr& batch, const Expr& row) const {
  return (((part * view_.batches()) + batch) * few_rows_) + row;
}

void KeyParts::Store(CodeScope& scope, const Expr& part, const Expr& batch, const Expr& row,
                     const RunningSoftmax& own, const Expr& from) const {
  const Expr slot = scope.Index("slot", Slot(part, batch, row));
  scope.Set(parts_.largest[slot], own.largest[from]);
  scope.Set(parts_.totals[slot], own.totals[from]);
  scope.Vectors(lanes_, view_.columns(), [&](CodeScope& each, const Expr& column) {
    each.Set(parts_.sums[(slot * view_.columns()) + column],
             own.sums[(from * view_.columns()) + column]);
  });
}

void KeyParts::Merge(CodeScope& kernel, const Expr& problems) const {
  if (count_ == 1) return;
  const Expr batches = problems * Min(count_ - 1, 1);
  kernel.Loop(kSerial, "problem", batches, [&](CodeScope& problem, const Expr& batch) {
    problem.Loop(kSerial, "row", view_.rows(),
                 [&](CodeScope& scope, const Expr& row) { MergeRow(scope, batch, row); });
  });
}

// Each part joins as a block of keys joins the online softmax, except that the largest is known.
void KeyParts::MergeRow(CodeScope& scope, const Expr& batch, const Expr& row) const {
  const Expr zero = Expr::Number(format_.dtype, 0);
  const Expr largest = scope.Register("largest", Identity(kMax, view_.dtype()));
  scope.Loop(kSerial, "part", count_, [&](CodeScope& each, const Expr& part) {
    each.Set(largest, Max(largest, parts_.largest[each.Index("slot", Slot(part, batch, row))]));
  });
  const Expr shift = scope.Define("shift", AttentionView::ShiftFor(largest));
  const Expr total = scope.Register("total", zero);
  const LocalBuffer sums =
      scope.Allocate(Memory::kThreadScratch, "sums", format_.dtype, view_.columns());
  scope.Vectors(lanes_, view_.columns(),
                [&](CodeScope& each, const Expr& column) { each.Set(sums[column], zero); });
  scope.Loop(kSerial, "part", count_, [&](CodeScope& one, const Expr& part) {
    const Expr slot = one.Index("slot", Slot(part, batch, row));
    const Expr decay = one.Define("decay", Expr::Make(kExp, {parts_.largest[slot] - shift}));
    one.Set(total, total + (parts_.totals[slot] * Expr::Cast(format_.dtype, decay)));
    const Expr factor = one.Define("factor", Expr::Cast(format_.dtype, view_.Defined(decay)));
    one.Vectors(lanes_, view_.columns(), [&](CodeScope& each, const Expr& column) {
      const Expr added = parts_.sums[(slot * view_.columns()) + column];
      each.Set(sums[column], Expr::Make(kMulAdd, {added, factor, sums[column]}));
    });
  });
  const AttentionView::Place place = scope.Indices("row", view_.AtRow(view_.AtBatch(batch), row));
  format_.Finish(scope, view_, lanes_, place, total, sums, 0);
}

}  // namespace granary
