#include "compiler/schedule/gpu/merge_sort.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "compiler/schedule/common/summation.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

constexpr int64_t kFirstRun = 128;
constexpr int64_t kRunsPerMerge = 16;

// Returns the length of the runs before each merge that a list of this length may need.
std::vector<int64_t> RunLengths(const Expr& length) {
  std::vector<int64_t> runs;
  for (int64_t run = kFirstRun; run < MaxTripCount(length, {}); run *= kRunsPerMerge)
    runs.push_back(run);
  return runs;
}

// Binary search. Returns for how many indices below `count` the predicate holds, given that those
// come first.
Expr CountWhile(CodeScope& scope, const Expr& count, int64_t most,
                const std::function<Expr(const Expr&)>& holds) {
  Expr found = scope.Register("found", 0);
  const Expr stride =
      scope.Register("stride", static_cast<int64_t>(std::bit_floor<uint64_t>(most)));
  scope.Loop(LoopKind::kSerial, "halving", std::bit_width<uint64_t>(most),
             [&](CodeScope& each, const Expr& /*halving*/) {
               const Expr tried = each.Define("tried", found + stride);
               each.If(LessEqual(tried, count), [&](CodeScope& inside) {
                 inside.Set(found, Select(holds(tried - 1), tried, found));
               });
               each.Set(stride, FloorDiv(stride, 2));
             });
  return found;
}

// Returns whether an entry with the key `other` goes before one with `own`.
Expr GoesBefore(const Expr& other, const Expr& own, const Expr& is_earlier) {
  return Select(is_earlier, LessEqual(other, own), Less(other, own));
}

}  // namespace

MergeSort::MergeSort(Expr lists, Expr length, Expr kept, DType key_type)
    : lists_(std::move(lists)),
      length_(std::move(length)),
      kept_(std::move(kept)),
      keys_{"sorted_keys", key_type},
      positions_{"sorted_positions", DType::kI64} {
  Expr merges = 0;
  for (const int64_t run : RunLengths(length_)) merges = merges + Select(Less(run, length_), 1, 0);
  sorted_half_ = Simplify(FloorMod(merges, 2));
}

Expr MergeSort::Slot(const Expr& half, const Expr& list, const Expr& rank) const {
  return (half * lists_ + list) * length_ + rank;
}

Expr MergeSort::SortedKey(const Expr& list, const Expr& rank) const {
  return keys_[Slot(sorted_half_, list, rank)];
}

Expr MergeSort::SortedPosition(const Expr& list, const Expr& rank) const {
  return positions_[Slot(sorted_half_, list, rank)];
}

Expr MergeSort::CountBelow(CodeScope& scope, const Expr& list, const Expr& count,
                           const Expr& key) const {
  return CountWhile(scope, count, MaxTripCount(length_, {}),
                    [&](const Expr& rank) { return Less(SortedKey(list, rank), key); });
}

Block MergeSort::Sort(const Key& key) const {
  const std::vector<int64_t> runs = RunLengths(length_);
  const Expr size = Simplify(lists_ * length_ * (runs.empty() ? 1 : 2));
  Block code{Allocate{Memory::kGlobalScratch, {keys_.name, keys_.dtype, size}},
             Allocate{Memory::kGlobalScratch, {positions_.name, positions_.dtype, size}},
             RankRuns(key)};
  for (int64_t merges = 0; const int64_t run : runs)
    code.append_range(ChooseLaunches(Less(run, length_), {MergeRuns(run, merges++ % 2)}));
  return code;
}

Statement MergeSort::RankRuns(const Key& key) const {
  const Shape shape{lists_, length_};
  return LaunchOver(ElementCount(shape), [&](CodeScope& scope, const Expr& item) {
    const Expr list = scope.Index("list", Unflatten(item, shape)[0]);
    const Expr position = scope.Index("position", Unflatten(item, shape)[1]);
    const Expr first = scope.Index("first", FloorDiv(position, kFirstRun) * kFirstRun);
    const Expr own = scope.Define("own", key(list, position));
    const Expr rank = scope.Register("rank", 0);
    scope.Loop(LoopKind::kSerial, "i", Min(kFirstRun, length_ - first),
               [&](CodeScope& each, const Expr& i) {
                 const Expr other = each.Define("other", key(list, first + i));
                 const Expr is_before = GoesBefore(other, own, Less(first + i, position));
                 each.Set(rank, rank + Expr::Cast(DType::kI64, is_before));
               });
    scope.If(Less(rank, kept_), [&](CodeScope& inside) {
      inside.Set(keys_[Slot(0, list, first + rank)], own);
      inside.Set(positions_[Slot(0, list, first + rank)], position);
    });
  });
}

// An entry that a run has dropped has `kept` others before it, so it cannot change a rank that is
// wanted.
Statement MergeSort::MergeRuns(int64_t run, int64_t half) const {
  const Expr runs = CeilDiv(length_, run);
  const Expr most_in_run = Min(kept_, run);
  const auto entries_in = [&](const Expr& number) {
    return Min(most_in_run, length_ - number * run);
  };
  const Shape shape{lists_, runs, Simplify(most_in_run)};
  return LaunchOver(ElementCount(shape), [&](CodeScope& outer, const Expr& item) {
    const std::vector<Expr> at = Unflatten(item, shape);
    const Expr list = outer.Index("list", at[0]);
    const Expr own_run = outer.Index("own_run", at[1]);
    const Expr own_rank = outer.Index("own_rank", at[2]);
    const Expr first_run =
        outer.Index("first_run", FloorDiv(own_run, kRunsPerMerge) * kRunsPerMerge);
    outer.If(Less(own_rank, entries_in(own_run)), [&](CodeScope& scope) {
      const Expr from = scope.Index("from", Slot(half, list, own_run * run + own_rank));
      const Expr own = scope.Define("own", keys_[from]);
      const Expr rank = scope.Register("rank", own_rank);
      const auto search = [&](CodeScope& each, const Expr& i) {
        const Expr other = each.Index("other_run", first_run + i);
        each.If(And(Less(rank, kept_), Expr::Make(ExprKind::kNot, {Equal(other, own_run)})),
                [&](CodeScope& inside) {
                  const auto is_before = [&](const Expr& j) {
                    return GoesBefore(keys_[Slot(half, list, other * run + j)], own,
                                      Less(other, own_run));
                  };
                  const int64_t most = std::min(MaxTripCount(kept_, {}), run);
                  inside.Set(rank, rank + CountWhile(inside, entries_in(other), most, is_before));
                });
      };
      scope.Loop(LoopKind::kSerial, "i", Min(kRunsPerMerge, runs - first_run), search);
      scope.If(Less(rank, kept_), [&](CodeScope& inside) {
        const Expr into = Slot(1 - half, list, first_run * run + rank);
        inside.Set(keys_[into], own);
        inside.Set(positions_[into], positions_[from]);
      });
    });
  });
}

}  // namespace granary
