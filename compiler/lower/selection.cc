#include "compiler/lower/selection.h"

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "compiler/lower/sorter.h"

namespace granary {
namespace {

using Predicate = std::function<Expr(const Expr& position)>;

// Positions are tested in spans, which are long enough to pay for combining a vector's lanes.
constexpr int64_t kSpanLanes = 8;
constexpr int64_t kSpan = 32;

Expr False() { return Expr::Number(DType::kBool, 0); }

// Sets the register `any` if `holds` is true anywhere in the span that starts at `first`.
For TestSpan(const Expr& any, const Expr& first, const Predicate& holds) {
  const Expr lane = Expr::Variable("lane");
  Expr some = holds(first + lane);
  for (int64_t offset = kSpanLanes; offset < kSpan; offset += kSpanLanes)
    some = Or(some, holds(first + offset + lane));
  return Loop(lane, kSpanLanes, {StoreInto(any, Or(any, some))}, LoopKind::kVector);
}

// Stream compaction: adds to the register `count` the number of positions below `length` at which
// `holds` is true. It skips a span without any. In the others it does not branch, but runs
// `write(position)` for each position, which should fill the slot `count`.
Block Compact(const Expr& count, const Expr& length, const Predicate& holds,
              const std::function<Block(const Expr& position)>& write) {
  const Expr span = Expr::Variable("span");
  const Expr i = Expr::Variable("in_span");
  const auto visit = [&](const Expr& first, const Expr& extent) {
    Block step;
    const Expr is_kept = AppendLet(step, "is_kept", holds(first + i));
    step.append_range(write(first + i));
    step.emplace_back(StoreInto(count, count + Expr::Cast(DType::kI64, is_kept)));
    return Loop(i, extent, std::move(step));
  };
  Block whole;
  const Expr any = AppendRegister(whole, "any_is_kept", False());
  whole.emplace_back(TestSpan(any, span * kSpan, holds));
  whole.emplace_back(If{any, {visit(span * kSpan, kSpan)}});
  const Expr spans = FloorDiv(length, kSpan);
  return {Loop(span, spans, std::move(whole)), visit(spans * kSpan, FloorMod(length, kSpan))};
}

// Lowers the register `bound` to a key that at least k of the row's keys do not exceed, and seldom
// many more. The row is dealt into 2k groups, and the bound is the kth best of their best keys. A
// round of dealing has an odd length, so that the columns of a flattened table share out evenly.
Statement BoundKeys(const Expr& bound, const Sorter& sorter, const Expr& length, const Expr& k,
                    const std::function<Expr(const Expr&)>& key) {
  const Expr round = Expr::Variable("dealt_round");
  const Expr groups = CeilDiv(k * 2, kHybridLanes) * kHybridLanes;
  const Expr rounds = FloorDiv(length + 1, groups + 1);

  Block code = VectorLoops(groups, [&](const Expr& group) -> Block {
    return {StoreInto(sorter.Key(group), key(group)), StoreInto(sorter.Position(group), 0)};
  });
  code.emplace_back(Loop(round, rounds - 1, VectorLoops(groups, [&](const Expr& group) -> Block {
                           const Expr dealt = key((round + 1) * (groups + 1) + group);
                           return {StoreInto(sorter.Key(group), Min(sorter.Key(group), dealt))};
                         })));
  code.push_back(sorter.Sort(groups));
  code.emplace_back(StoreInto(bound, sorter.SortedKey(k - 1)));
  return If{And(Less(0, k), Less(1, rounds)), std::move(code)};
}

// A box's low coordinates, its high ones, and its area.
using Box = std::array<Expr, 5>;

// Disjoint boxes give 0.
Expr IntersectionOverUnion(const Box& a, const Box& b) {
  const Expr zero = Expr::Number(a[0].dtype(), 0);
  const auto shared = [&](size_t axis) {
    return Max(Min(a[axis + 2], b[axis + 2]) - Max(a[axis], b[axis]), zero);
  };
  const Expr both = shared(0) * shared(1);
  return Select(Less(zero, both), Expr::Make(ExprKind::kDiv, {both, a[4] + b[4] - both}), zero);
}

// Returns the code that counts `box` in the register `count` and runs `record`, unless it overlaps
// one of the `picks`. Those are stored by coordinate, in rows of `room`. Copies of the last pick
// fill its span, so that every span can be tested whole.
Block PickUnlessSuppressed(const Box& box, const Buffer& picks, const Expr& room, const Expr& count,
                           const Expr& most_overlap, const Store& record) {
  const Expr span = Expr::Variable("span");
  const auto picked = [&](const Expr& slot) {
    Box pick;
    for (int64_t part = 0; part < std::ssize(pick); ++part)
      pick[part] = At(picks, room * part + slot);
    return pick;
  };
  Block code;
  const Expr is_suppressed = AppendRegister(code, "is_suppressed", False());
  const For test = TestSpan(is_suppressed, span * kSpan, [&](const Expr& slot) {
    return Less(most_overlap, IntersectionOverUnion(picked(slot), box));
  });
  code.emplace_back(Loop(span, CeilDiv(count, kSpan), {If{Not(is_suppressed), {test}}}));

  Block pick{record};
  pick.append_range(VectorLoops(kSpan, [&](const Expr& copy) {
    Block stores;
    for (size_t part = 0; part < box.size(); ++part)
      stores.emplace_back(StoreInto(picked(count + copy)[part], box[part]));
    return stores;
  }));
  pick.emplace_back(StoreInto(count, count + 1));
  code.emplace_back(If{Not(is_suppressed), std::move(pick)});
  return code;
}

}  // namespace

// Only the keys within a bound are sorted. Once there are k of them, a later one that equals the
// bound cannot win, so the bound is tightened and a row of ties costs no more than any other.
Block ArgTopK(const Buffer& y, const Buffer& x, const CollapsedShape& shape, const Expr& k,
              bool descends) {
  const Expr line = Expr::Variable("line");
  const Expr i = Expr::Variable("i");

  Block code;
  const Expr length = AppendLet(code, "length", shape.length);
  const Expr inner = AppendLet(code, "inner", shape.inner);
  const Expr outer = AppendLet(code, "outer", FloorDiv(line, inner));
  const Expr column = AppendLet(code, "column", FloorMod(line, inner));
  const auto element = [&](const Expr& position) {
    return At(x, (outer * length + position) * inner + column);
  };
  // The row is read several times, so one that is strided is copied first.
  const Buffer copy{"row_copy", x.dtype, shape.length};
  if (shape.inner != 1) {
    AppendBuffer(code, Memory::kThreadScratch, copy);
    code.emplace_back(Loop(i, length, {StoreInto(At(copy, i), element(i))}));
  }
  const auto key = [&](const Expr& position) {
    return SortKey(shape.inner == 1 ? element(position) : At(copy, position), descends);
  };
  const Sorter sorter(code, SortKeyType(x.dtype), shape.length);
  const auto enter = [&](const Expr& slot, const Expr& position) -> Block {
    return {StoreInto(sorter.Key(slot), key(position)), StoreInto(sorter.Position(slot), position)};
  };
  if (k == shape.length) {
    code.append_range(VectorLoops(shape.length, [&](const Expr& at) { return enter(at, at); }));
    code.push_back(sorter.Sort(length));
  } else {
    const Expr bound = AppendRegister(code, "bound", Not(Expr::Number(SortKeyType(x.dtype), 0)));
    const Expr count = AppendRegister(code, "count", 0);
    code.push_back(BoundKeys(bound, sorter, length, k, key));
    const auto may_win = [&](const Expr& at) {
      return Or(Less(key(at), bound), And(Equal(key(at), bound), Less(count, k)));
    };
    code.append_range(
        Compact(count, length, may_win, [&](const Expr& at) { return enter(count, at); }));
    code.push_back(sorter.Sort(count));
  }
  code.emplace_back(
      Loop(i, k, {StoreInto(At(y, (outer * k + i) * inner + column), sorter.SortedPosition(i))}));
  return {Loop(line, shape.outer * shape.inner, std::move(code), LoopKind::kParallel)};
}

// Each step of a binary search waits for the one before, so a batch of searches goes in lockstep.
// A search has `remaining` possible answers, from the one that is in `y` up.
Block SearchSorted(const Buffer& y, const Shape& shape, const Expr& length, const Buffer& keys,
                   const Buffer& x) {
  constexpr int64_t kBatch = 256;
  const Expr batch = Expr::Variable("batch");
  const Expr batches = CeilDiv(shape[1], kBatch);

  Block code;
  const Expr row = AppendLet(code, "row", FloorDiv(batch, batches));
  const Expr column = AppendLet(code, "column", FloorMod(batch, batches) * kBatch);
  const Expr first = row * shape[1] + column;
  const Expr searches = AppendLet(code, "searches", Min(shape[1] - column, kBatch));
  const Expr remaining = AppendRegister(code, "remaining", length + 1);
  code.append_range(VectorLoops(
      searches, [&](const Expr& i) -> Block { return {StoreInto(At(y, first + i), 0)}; }));

  Block step;
  const Expr half = AppendLet(step, "half", FloorDiv(remaining, 2));
  step.append_range(VectorLoops(searches, [&](const Expr& i) -> Block {
    const Expr found = At(y, first + i);
    const Expr key = At(keys, row * length + half - 1 + found);
    return {StoreInto(found, found + Select(SortsBefore(At(x, first + i), key), 0, half))};
  }));
  step.emplace_back(StoreInto(remaining, remaining - half));
  code.emplace_back(Loop(Expr::Variable("level"), MostDoublings(length) + 1,
                         {If{Less(1, remaining), std::move(step)}}));
  return {Loop(batch, shape[0] * batches, std::move(code), LoopKind::kParallel)};
}

Block TrueIndices(const Buffer& y, const Buffer& mask) {
  const Expr i = Expr::Variable("i");
  Block code;
  const Expr count = AppendRegister(code, "count", 0);
  code.append_range(Compact(
      count, mask.size, [&](const Expr& at) { return At(mask, at); },
      [&](const Expr& at) -> Block {
        return {If{Less(count, y.size), {StoreInto(At(y, count), at)}}};
      }));
  code.emplace_back(Loop(i, y.size - count, {StoreInto(At(y, count + i), mask.size)}));
  // The loop IR allows no register in a kernel's outermost block.
  return {Loop(Expr::Variable("once"), 1, std::move(code))};
}

// Only the candidates are sorted, and each is compared only with the picks so far.
Block PickBoxes(const Buffer& y, const Shape& shape, const Expr& boxes, const BoxBuffers& inputs) {
  const Expr line = Expr::Variable("line");
  const Expr i = Expr::Variable("i");
  const Expr& limit = shape[2];
  const Expr room = limit + kSpan;

  Block code;
  const Expr image = AppendLet(code, "image", FloorDiv(line, shape[1]));
  const Sorter sorter(code, SortKeyType(inputs.scores.dtype), boxes);
  const Expr candidates = AppendRegister(code, "candidates", 0);
  code.append_range(Compact(
      candidates, boxes, [&](const Expr& at) { return At(inputs.candidates, line * boxes + at); },
      [&](const Expr& at) -> Block { return {StoreInto(sorter.Position(candidates), at)}; }));
  const Expr score = At(inputs.scores, line * boxes + sorter.Position(i));
  code.emplace_back(
      Loop(i, candidates, {StoreInto(sorter.Key(i), SortKey(score, /*descends=*/true))}));
  code.push_back(sorter.Sort(candidates));

  Box box;
  const Buffer picks = AppendBuffer(code, Memory::kThreadScratch,
                                    {"picks", inputs.corners.dtype, room * std::ssize(box)});
  const Expr count = AppendRegister(code, "count", 0);
  Block visit;
  const Expr index = AppendLet(visit, "index", sorter.SortedPosition(i));
  for (int64_t part = 0; part < 4; ++part) {
    const Expr corner = At(inputs.corners, (image * boxes + index) * 4 + part);
    box[part] = AppendLet(visit, "corner" + std::to_string(part), corner);
  }
  box[4] = AppendLet(visit, "area", (box[2] - box[0]) * (box[3] - box[1]));
  visit.append_range(PickUnlessSuppressed(box, picks, room, count, At(inputs.most_overlap, 0),
                                          StoreInto(At(y, line * limit + count), index)));
  code.emplace_back(Loop(i, candidates, {If{Less(count, limit), std::move(visit)}}));
  code.emplace_back(Loop(i, limit - count, {StoreInto(At(y, line * limit + count + i), -1)}));
  return {Loop(line, shape[0] * shape[1], std::move(code), LoopKind::kParallel)};
}

}  // namespace granary
