#include "compiler/schedule/gpu/attention_result.h"

#include <utility>

#include "ir/expr/simplify.h"

namespace granary {
namespace {

Expr Exp(const Expr& x) { return Expr::Make(ExprKind::kExp, {x}); }

}  // namespace

AttentionResult::AttentionResult(const AttentionView& view, double headroom, Expr splits)
    : view_(view), headroom_(headroom), splits_(std::move(splits)) {}

AttentionResult::State AttentionResult::StoredState(const Expr& split,
                                                    const Element& element) const {
  const auto at = [&](const char* part, const Expr& index) {
    return Expr::Load(Format("{}_{}", view_.name(), part), DType::kF32, {index});
  };
  const Expr row = (element.batch * view_.rows() + element.row) * splits_ + split;
  return {at("sums", row * view_.columns() + element.column), at("largests", row),
          at("totals", row)};
}

Block AttentionResult::Store(const Expr& split, const Element& element, const State& state,
                             const Ranges& ranges) const {
  CodeScope scope(ranges);
  if (splits_ == 1) {
    Finish(scope, element, state);
  } else {
    scope.Set(Simplify(StoredState(split, element).sum, ranges), state.sum);
  }
  return std::move(scope.code);
}

Block AttentionResult::StoreRow(const Expr& split, const Element& element,
                                const State& state) const {
  if (splits_ == 1) return {};
  const State stored = StoredState(split, element);
  return {StoreInto(stored.largest, state.largest), StoreInto(stored.total, state.total)};
}

Block AttentionResult::Around(Statement launch) const {
  if (splits_ == 1) return {std::move(launch)};
  const Expr rows = view_.batches() * view_.rows() * splits_;
  const auto allocate = [](const Expr& place, const Expr& count) {
    return Allocate{Memory::kGlobalScratch, {place.name(), place.dtype(), Simplify(count)}};
  };
  const State stored = StoredState(0, {});
  return {allocate(stored.sum, rows * view_.columns()), allocate(stored.largest, rows),
          allocate(stored.total, rows), std::move(launch), Merge()};
}

void AttentionResult::Finish(CodeScope& scope, const Element& element, const State& state) const {
  const AttentionView::Place row = view_.AtRow(view_.AtBatch(element.batch), element.row);
  auto [sum, largest, total] = state;
  if (const std::optional<Expr>& part = view_.weights().sink) {
    // The sink is the online softmax's last step.
    const Expr sink = scope.Inline("sink", view_.Part(*part, row, scope.ranges));
    const Expr shift = scope.Define("shift", AttentionView::ShiftFor(Max(largest, sink)));
    const Expr decay = scope.Define("decay", Exp(largest - shift));
    total = scope.Define("whole", (total * decay) + Exp(sink - shift));
    sum = sum * view_.Defined(decay);
  }
  scope.code.append_range(view_.StoreEpilogue(
      row, element.column, sum * view_.Normalizer(total, headroom_), scope.ranges));
}

// The order is fixed, so every run gives the same bits.
Statement AttentionResult::Merge() const {
  const Shape shape{view_.batches(), view_.rows(), view_.columns()};
  return LaunchOver(ElementCount(shape), [&](CodeScope& scope, const Expr& item) {
    const std::vector<Expr> at = Unflatten(item, shape);
    const Element element{scope.Index("batch", at[0]), scope.Index("row", at[1]),
                          scope.Index("column", at[2])};
    const Expr zero = Expr::Number(DType::kF32, 0);
    const State merged{scope.Register("merged_sum", zero),
                       scope.Register("merged_largest", Identity(ExprKind::kMax, DType::kF32)),
                       scope.Register("merged_total", zero)};
    scope.Loop(LoopKind::kSerial, "split", splits_, [&](CodeScope& each, const Expr& split) {
      each.Set(merged.largest, Max(merged.largest, StoredState(split, element).largest));
    });
    scope.Loop(LoopKind::kSerial, "split", splits_, [&](CodeScope& each, const Expr& split) {
      const State part = StoredState(split, element);
      const Expr decay =
          each.Define("decay", Exp(part.largest - AttentionView::ShiftFor(merged.largest)));
      each.Set(merged.total, merged.total + (part.total * decay));
      each.Set(merged.sum, merged.sum + (part.sum * view_.Defined(decay)));
    });
    Finish(scope, element, merged);
  });
}

}  // namespace granary
