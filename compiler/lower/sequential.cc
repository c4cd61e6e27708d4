// Defines scans, sorts and scatters. Their steps depend on each other, so they have no formula for
// one element, and each is written directly as loops. No schedule changes these loops.

#include <string>
#include <utility>

#include "compiler/lower/hybrid.h"
#include "compiler/lower/program_builder.h"
#include "compiler/lower/tree_ensemble.h"
#include "ir/loops/loops.h"

namespace granary {
namespace {

// Each pass of a merge sort doubles the length of the sorted runs.
constexpr int64_t kMergePasses = 40;
static_assert(int64_t{1} << kMergePasses >= kMaxElements);

// Returns log(exp(a) + exp(b)) without overflow. Equal infinities have no difference to subtract.
Expr LogAddExp(const Expr& a, const Expr& b) {
  const auto number = [&](double value) { return Expr::Number(a.dtype(), value); };
  const Expr gap = Select(Equal(a, b), number(0), Min(a, b) - Max(a, b));
  return Max(a, b) + Expr::Make(ExprKind::kLog, {number(1) + Expr::Make(ExprKind::kExp, {gap})});
}

// An inclusive scan, with a running total for each index on the inner axis.
Block Scan(const Buffer& y, const Buffer& x, const CollapsedShape& shape, Op op) {
  const ExprKind combiner = op == Op::kCumulativeProduct ? ExprKind::kMul : ExprKind::kAdd;
  const Expr outer = Expr::Variable("outer");
  const Expr i = Expr::Variable("i");
  const Expr c = Expr::Variable("c");

  Block code;
  const Expr length = AppendLet(code, "length", shape.length);
  const Expr inner = AppendLet(code, "inner", shape.inner);
  const Buffer totals = AppendBuffer(code, Memory::kThreadScratch,
                                     {"totals", RunningType(combiner, x.dtype), shape.inner});

  Block step;
  const Expr at = AppendLet(step, "at", (outer * length + i) * inner + c);
  const Expr term = AppendLet(step, "term", Expr::Cast(totals.dtype, At(x, at)));
  const Expr total = At(totals, c);
  const Expr next =
      op == Op::kCumulativeLogSumExp ? LogAddExp(total, term) : Expr::Make(combiner, {total, term});
  step.emplace_back(If{Equal(i, 0), {StoreInto(total, term)}, {StoreInto(total, next)}});
  step.emplace_back(StoreInto(At(y, at), Expr::Cast(x.dtype, total)));

  code.emplace_back(Loop(i, length, {Loop(c, inner, std::move(step))}));
  return {Loop(outer, shape.outer, std::move(code), LoopKind::kParallel)};
}

// One row of keys that is being sorted.
struct SortedRow {
  Buffer keys;
  Expr start;  // The offset of its first key.
  Expr length;
  Expr stride;
  Buffer order;  // Two permutations of the row, each of `length` positions.
  bool descends;
};

// One pass of the sort. It merges pairs of runs of `width` positions, from the half of the row's
// `order` that starts at `from` into the other half. Ties go to the left run, so it is stable.
For MergeRuns(const SortedRow& row, const Expr& width, const Expr& from) {
  const Expr pair = Expr::Variable("pair");
  const Expr i = Expr::Variable("i");

  Block code;
  const Expr first = AppendLet(code, "first", pair * 2 * width);
  const Expr middle = AppendLet(code, "middle", Min(first + width, row.length));
  const Expr end = AppendLet(code, "end", Min(middle + width, row.length));
  const Expr next_left = AppendRegister(code, "next_left", first);

  // An exhausted run is read too, so its cursor is clamped to the row.
  const auto position = [&](const Expr& cursor) {
    return At(row.order, from + Min(cursor, row.length - 1));
  };
  const auto key = [&](const Expr& index) { return At(row.keys, row.start + index * row.stride); };
  Block step;
  const Expr left = AppendLet(step, "left", next_left);
  const Expr right = AppendLet(step, "right", middle + i - (left - first));
  const Expr left_position = AppendLet(step, "left_position", position(left));
  const Expr right_position = AppendLet(step, "right_position", position(right));
  const Expr left_key = AppendLet(step, "left_key", key(left_position));
  const Expr right_key = AppendLet(step, "right_key", key(right_position));
  const Expr right_is_first =
      row.descends ? SortsBefore(left_key, right_key) : SortsBefore(right_key, left_key);
  const Expr takes_right = AppendLet(
      step, "takes_right", And(Less(right, end), Or(Equal(left, middle), right_is_first)));
  step.emplace_back(StoreInto(At(row.order, row.length - from + first + i),
                              Select(takes_right, right_position, left_position)));
  step.emplace_back(StoreInto(next_left, Select(takes_right, left, left + 1)));

  code.emplace_back(Loop(i, end - first, std::move(step)));
  return Loop(pair, FloorDiv(row.length + 2 * width - 1, 2 * width), std::move(code));
}

// A bottom-up merge sort of each row's positions. The loop IR has no while loop, so there is a
// fixed number of passes, and those after the row is sorted do nothing.
Block ArgSort(const Buffer& y, const Buffer& x, const CollapsedShape& shape, bool descends) {
  const Expr line = Expr::Variable("line");
  const Expr i = Expr::Variable("i");

  Block code;
  const Expr length = AppendLet(code, "length", shape.length);
  const Expr inner = AppendLet(code, "inner", shape.inner);
  const Expr start =
      AppendLet(code, "start", FloorDiv(line, inner) * length * inner + FloorMod(line, inner));
  const Buffer order =
      AppendBuffer(code, Memory::kThreadScratch,
                   {"order", DType::kI64, Expr::Make(ExprKind::kMul, {2, shape.length})});
  const Expr sorted_width = AppendRegister(code, "sorted_width", 1);
  const Expr sorted_half = AppendRegister(code, "sorted_half", 0);
  code.emplace_back(Loop(i, length, {StoreInto(At(order, i), i)}));

  Block pass;
  const Expr width = AppendLet(pass, "width", sorted_width);
  const Expr from = AppendLet(pass, "from", sorted_half);
  pass.emplace_back(
      If{Less(width, length),
         {MergeRuns({x, start, length, inner, order, descends}, width, from),
          StoreInto(sorted_width, 2 * width), StoreInto(sorted_half, length - from)}});
  code.emplace_back(Loop(Expr::Variable("pass"), kMergePasses, std::move(pass)));

  code.emplace_back(
      Loop(i, length, {StoreInto(At(y, start + i * inner), At(order, sorted_half + i))}));
  return {Loop(line, shape.outer * shape.inner, std::move(code), LoopKind::kParallel)};
}

// Returns what a scatter leaves in an element that held `old`.
Expr Updated(Op op, const Expr& old, const Expr& update) {
  switch (op) {
    case Op::kScatter:
      return update;
    case Op::kScatterAdd:
      return old + update;
    case Op::kScatterMul:
      return old * update;
    case Op::kScatterMin:
      return Min(old, update);
    case Op::kScatterMax:
      return Max(old, update);
    default:
      Bug(Name(op));
  }
}

// Copies x, and then applies the updates in order, since several may go to one row.
Block Scatter(const Buffer& y, Op op, const Operation& x, const Operation& positions,
              const Operation& updates) {
  const Expr i = Expr::Variable("i");
  const Expr update = Expr::Variable("update");
  const Expr c = Expr::Variable("c");
  const Buffer original = RowMajorBuffer(x);

  Block code;
  const Expr rows = AppendLet(code, "rows", x.axes[0].extent);
  const Expr columns = AppendLet(code, "columns", x.axes[1].extent);
  const Expr position = AppendLet(code, "position", At(RowMajorBuffer(positions), update));
  const Expr row = AppendLet(code, "row", CheckedPosition(position, rows));
  const Expr element = At(y, row * columns + c);
  const Expr value = Updated(op, element, At(RowMajorBuffer(updates), update * columns + c));
  code.emplace_back(Loop(c, columns, {StoreInto(element, value)}));

  return {Loop(i, original.size, {StoreInto(At(y, i), At(original, i))}),
          Loop(update, positions.axes[0].extent, std::move(code))};
}

}  // namespace

Tensor DefineSequential(ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs) {
  return builder.Hybrid(Name(node.op), node.info.dtype, node.info.shape, [&](const Buffer& y) {
    const auto input = [&](size_t i) -> const Operation& { return builder.program[inputs[i]]; };
    if (WalksTrees(node.op)) return WalkTrees(y, node, builder.program, inputs);
    if (IsScatter(node.op)) return Scatter(y, node.op, input(0), input(1), input(2));

    const Buffer x = RowMajorBuffer(input(0));
    const CollapsedShape shape = CollapsedShape::Around(node.info.shape, node.attributes.axis);
    if (node.op == Op::kArgSort) return ArgSort(y, x, shape, node.attributes.descends);
    return Scan(y, x, shape, node.op);
  });
}

}  // namespace granary
