#include "compiler/schedule/gpu/key_range.h"

#include <limits>
#include <utility>

#include "ir/expr/arithmetic.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

using enum ExprKind;

constexpr int64_t kChunkKeys = 32;
constexpr int64_t kCheckingThreads = 256;

Expr Flag(int64_t value) { return Expr::Number(DType::kI32, static_cast<double>(value)); }

}  // namespace

Expr CountKeys(const AttentionView& view, const AttentionView::Place& batch,
               LaunchBuilder& launch) {
  Expr count = view.keys();
  if (const std::optional<Expr>& part = view.weights().length) {
    launch.Write([&](CodeScope& scope) {
      const Expr length = scope.Inline("length", view.Part(*part, batch, scope.ranges));
      count = scope.Clamped("valid_keys", length, view.keys());
    });
  }
  return count;
}

// With one block of rows, checking the values would cost about as much as skipping them saves.
KeyRange::KeyRange(const AttentionView& view, int64_t block_rows)
    : view_(view),
      block_rows_(block_rows),
      may_skip_(view.weights().first || view.weights().end
                    ? Simplify(And(Less(block_rows, view.rows()), Less(block_rows, view.keys())))
                    : Expr::Number(DType::kBool, 0)),
      chunks_(Simplify(CeilDiv(view.keys(), kChunkKeys))),
      spoilt_{view.name() + "_spoilt", DType::kI32} {}

Block KeyRange::CheckValues() const {
  if (may_skip_.AsInteger() == 0) return {};
  const Shape grid{view_.batches(), chunks_};
  LaunchBuilder launch(ElementCount(grid), kCheckingThreads);
  const AttentionView::Place batch =
      view_.AtBatch(launch.Name("batch", Unflatten(launch.block, grid)[0]));
  const Expr first_key = launch.Name("chunk", Unflatten(launch.block, grid)[1]) * kChunkKeys;
  const Expr key_count = CountKeys(view_, batch, launch);
  const Expr& columns = view_.columns();
  Expr found;
  launch.Write([&](CodeScope& scope) {
    found = scope.Register("found", Flag(0));
    const auto check = [&](CodeScope& each, const Expr& pass) {
      const Expr item = pass * kCheckingThreads + launch.thread;
      const Expr key = each.Index("key", first_key + FloorDiv(item, columns));
      each.If(Less(key, key_count), [&](CodeScope& inside) {
        const Expr value =
            inside.Inline("value", view_.Value(batch, key, FloorMod(item, columns), inside.ranges));
        const Expr infinity = Expr::Number(value.dtype(), std::numeric_limits<double>::infinity());
        inside.Set(found, Select(Less(Expr::Make(kAbs, {value}), infinity), found, Flag(1)));
      });
    };
    scope.Loop(LoopKind::kUnrolled, "pass", CeilDiv(columns * kChunkKeys, kCheckingThreads), check);
  });
  launch.CombineAcrossBlock(kMax, found);
  AppendBelow(launch.thread, 1, launch.ranges, {StoreInto(spoilt_[launch.block], found)},
              launch.code);
  Block code{Allocate{Memory::kGlobalScratch, {spoilt_.name, spoilt_.dtype, ElementCount(grid)}}};
  code.append_range(ChooseLaunches(may_skip_, {Must(std::move(launch).Finish())}));
  return code;
}

KeyRange::Bounds KeyRange::Find(
    LaunchBuilder& launch, const Expr& batch, const Expr& key_count,
    const std::function<AttentionView::Place(const Expr&)>& row_at) const {
  Bounds bounds{0, key_count};
  if (may_skip_.AsInteger() == 0) return bounds;
  // Each warp works this out for itself, which needs no barrier.
  const auto fold = [&](CodeScope& scope, const char* name, ExprKind combiner, const Expr& count,
                        DType dtype, const CodeScope::Term& term) {
    Expr result = scope.Register(name, Identity(combiner, dtype));
    scope.Loop(LoopKind::kSerial, "pass", CeilDiv(count, kWarpSize),
               [&](CodeScope& each, const Expr& pass) {
                 const Expr index = pass * kWarpSize + FloorMod(launch.thread, kWarpSize);
                 const Expr value = term(each, Min(index, LastOf(count)));
                 each.Set(result, Expr::Make(combiner, {result, value}));
               });
    scope.code.append_range(CombineAcrossLanes(combiner, result, kWarpSize));
    return result;
  };
  launch.Write([&](CodeScope& scope) {
    const Expr first = scope.Register("keys_first", bounds.first);
    const Expr end = scope.Register("keys_end", bounds.end);
    scope.If(may_skip_, [&](CodeScope& inside) {
      const Expr is_spoilt =
          fold(inside, "is_spoilt", kMax, chunks_, spoilt_.dtype,
               [&](CodeScope&, const Expr& chunk) { return spoilt_[batch * chunks_ + chunk]; });
      const auto narrow = [&](const Expr& bound, const std::optional<Expr>& part, const char* name,
                              ExprKind combiner) {
        if (!part) return;
        const Expr widest =
            fold(inside, name, combiner, block_rows_, DType::kI64,
                 [&](CodeScope& each, const Expr& row) {
                   return each.Inline("bound", view_.Part(*part, row_at(row), each.ranges));
                 });
        inside.Set(bound, Select(Equal(is_spoilt, Flag(0)), widest, bound));
      };
      narrow(first, view_.weights().first, "least_first", kMin);
      narrow(end, view_.weights().end, "largest_end", kMax);
    });
    bounds = {scope.Clamped("first_key", first, view_.keys()),
              scope.Clamped("end_key", Min(end, key_count), view_.keys())};
  });
  return bounds;
}

}  // namespace granary
