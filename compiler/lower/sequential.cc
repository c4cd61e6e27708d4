// Defines scans and scatters, and dispatches to the other sequential primitives. Their steps depend
// on each other, so they have no formula for one element, and each is written directly as loops. No
// schedule changes these loops.

#include <span>
#include <utility>

#include "compiler/lower/hybrid.h"
#include "compiler/lower/linear_algebra.h"
#include "compiler/lower/program_builder.h"
#include "compiler/lower/selection.h"
#include "compiler/lower/tree_ensemble.h"
#include "ir/loops/loops.h"

namespace granary {
namespace {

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

  Block code;
  const Expr length = AppendLet(code, "length", shape.length);
  const Expr inner = AppendLet(code, "inner", shape.inner);
  const Buffer totals =
      AppendBuffer(code, shape.inner == 1 ? Memory::kRegisters : Memory::kThreadScratch,
                   {"totals", RunningType(combiner, x.dtype), shape.inner});

  const auto step = [&](const Expr& position, const auto& combine) {
    return VectorLoops(shape.inner, [&](const Expr& c) -> Block {
      const Expr at = (outer * length + position) * inner + c;
      const Expr total = At(totals, c);
      return {StoreInto(total, combine(total, Expr::Cast(totals.dtype, At(x, at)))),
              StoreInto(At(y, at), Expr::Cast(x.dtype, total))};
    });
  };
  code.emplace_back(
      If{Less(0, length), step(0, [](const Expr& /*total*/, const Expr& term) { return term; })});
  code.emplace_back(Loop(i, length - 1, step(i + 1, [&](const Expr& total, const Expr& term) {
                           return op == Op::kCumulativeLogSumExp
                                      ? LogAddExp(total, term)
                                      : Expr::Make(combiner, {total, term});
                         })));
  return {Loop(outer, shape.outer, std::move(code), LoopKind::kParallel)};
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

// Copies x unless it is in place, and then applies the updates in order, since several may go to
// one row.
Block Scatter(const Buffer& y, const Node& node, const Operation& x, const Operation& positions,
              const Operation& updates) {
  const Expr update = Expr::Variable("update");
  const Buffer original = RowMajorBuffer(x);

  Block code;
  const Expr rows = AppendLet(code, "rows", x.axes[0].extent);
  const Expr columns = AppendLet(code, "columns", x.axes[1].extent);
  const Expr position = AppendLet(code, "position", At(RowMajorBuffer(positions), update));
  const Expr row = AppendLet(code, "row", CheckedPosition(position, rows));
  code.append_range(VectorLoops(x.axes[1].extent, [&](const Expr& c) -> Block {
    const Expr element = At(y, row * columns + c);
    const Expr value = At(RowMajorBuffer(updates), update * columns + c);
    return {StoreInto(element, Updated(node.op, element, value))};
  }));

  const auto copy = [&](const Expr& i) -> Block { return {StoreInto(At(y, i), At(original, i))}; };
  Block loops = node.attributes.is_in_place ? Block() : VectorLoops(original.size, copy);
  loops.emplace_back(Loop(update, positions.axes[0].extent, std::move(code)));
  return loops;
}

Block LoopsOf(const Buffer& y, const Node& node, const TensorProgram& program,
              std::span<const Tensor> inputs) {
  const auto buffer = [&](size_t i) { return RowMajorBuffer(program[inputs[i]]); };
  const Shape first = Extents(program[inputs[0]].axes);
  const Shape& shape = node.info.shape;
  const int64_t axis = node.attributes.axis;
  if (WalksTrees(node.op)) return WalkTrees(y, node, program, inputs);
  if (IsScatter(node.op))
    return Scatter(y, node, program[inputs[0]], program[inputs[1]], program[inputs[2]]);
  switch (node.op) {
    case Op::kArgSort:
    case Op::kArgTopK:
      return ArgTopK(y, buffer(0), CollapsedShape::Around(first, axis), shape[axis],
                     node.attributes.descends);
    case Op::kSearchSorted:
      return SearchSorted(y, shape, first[1], buffer(0), buffer(1));
    case Op::kTrueIndices:
      return TrueIndices(y, buffer(0));
    case Op::kPickBoxes:
      return PickBoxes(y, shape, first[1], {buffer(0), buffer(1), buffer(2), buffer(3)});
    case Op::kFft:
      return Fft(y, buffer(0), buffer(1), shape[0], shape[2]);
    case Op::kDeterminant:
      return Determinant(y, buffer(0), first[1]);
    default:
      return Scan(y, buffer(0), CollapsedShape::Around(shape, axis), node.op);
  }
}

}  // namespace

Tensor DefineSequential(ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs) {
  return builder.Hybrid(Name(node.op), node.info.dtype, node.info.shape,
                        [&](const Buffer& y) { return LoopsOf(y, node, builder.program, inputs); });
}

}  // namespace granary
