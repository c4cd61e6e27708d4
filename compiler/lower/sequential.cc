// Defines scans and scatters, and dispatches to the other sequential primitives. Their steps depend
// on each other, so they have no formula for one element, and each is written directly as loops. No
// CPU's schedule changes these loops.

#include <optional>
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

// Returns how a scatter combines an element with its update, or nothing if it replaces it.
std::optional<ExprKind> CombinerOf(Op scatter) {
  switch (scatter) {
    case Op::kScatterAdd:
      return ExprKind::kAdd;
    case Op::kScatterMul:
      return ExprKind::kMul;
    case Op::kScatterMin:
      return ExprKind::kMin;
    case Op::kScatterMax:
      return ExprKind::kMax;
    default:
      return std::nullopt;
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
    const std::optional<ExprKind> combiner = CombinerOf(node.op);
    return {StoreInto(element, combiner ? Expr::Make(*combiner, {element, value}) : value)};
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

std::optional<Algorithm> AlgorithmOf(const Node& node, const TensorProgram& program,
                                     std::span<const Tensor> inputs) {
  using enum Algorithm::Kind;
  if (!HasParallelAlgorithm(node.op)) return std::nullopt;
  const auto name = [&](size_t i) { return program[inputs[i]].name; };
  const Attributes& attributes = node.attributes;
  if (node.op == Op::kCumulativeSum) return Algorithm{kPrefixSum, {name(0)}, attributes.axis};
  if (!IsScatter(node.op))
    return Algorithm{
        attributes.descends ? kArgSortDescending : kArgSort, {name(0)}, attributes.axis};
  Algorithm scatter{kScatter, {name(1), name(2)}, 0, CombinerOf(node.op)};
  if (!attributes.is_in_place) scatter.operands.push_back(name(0));
  return scatter;
}

}  // namespace

Tensor DefineSequential(ProgramBuilder& builder, const Node& node, std::span<const Tensor> inputs) {
  const Tensor hybrid =
      builder.Hybrid(Name(node.op), node.info.dtype, node.info.shape,
                     [&](const Buffer& y) { return LoopsOf(y, node, builder.program, inputs); });
  builder.program.operations[hybrid.operation].algorithm =
      AlgorithmOf(node, builder.program, inputs);
  return hybrid;
}

}  // namespace granary
