#include "compiler/schedule/common/nest_probe.h"

#include <algorithm>

#include "ir/expr/simplify.h"

namespace granary {
namespace {

std::vector<Expr> LoadPositions(const std::vector<Expr>& expressions) {
  std::vector<Expr> positions;
  for (const Expr& expression : expressions) {
    for (const Expr& load : LoadsIn(expression)) positions.push_back(load.operand(0));
  }
  return positions;
}

// Estimates the instructions that compute a value, not counting loads or their indices.
int64_t SizeOf(const Expr& expr) {
  if (IsLeaf(expr.kind())) return 0;
  // A square root is one instruction, and the other functions take many.
  const bool is_long =
      ClassOf(expr.kind()) == ExprClass::kMathFunction && expr.kind() != ExprKind::kSqrt;
  int64_t size = is_long ? 16 : 1;
  for (const Expr& operand : expr.operands()) size += SizeOf(operand);
  return size;
}

bool IsContiguous(const std::vector<Expr>& positions, const Axis& axis) {
  return std::ranges::all_of(positions, [&](const Expr& position) {
    const std::optional<int64_t> stride = Stride(position, axis.name);
    return stride == 0 || stride == 1;
  });
}

}  // namespace

NestProbe ProbeNest(const Stages& stages, size_t stage) {
  NestProbe probe{.axes = stages[stage].axes, .free = stages.FreeAxes(stage)};
  std::erase_if(probe.free, [&](size_t axis) { return probe.Extent(axis) == 1; });
  Ranges& ranges = probe.ranges = RangesOf(stages[stage]);
  const std::vector<Expr> at = Variables(probe.axes);

  Inliner epilogue(stages, ranges);
  const Expr value = epilogue.Element(stage, at);
  const std::vector<Expr> expressions = ExpressionsOf(epilogue, value);
  for (const Expr& expression : expressions) probe.epilogue_size += SizeOf(expression);
  probe.positions = LoadPositions(expressions);
  probe.positions.push_back(Simplify(stages.Position(stage, at), ranges));
  if (epilogue.accumulators.empty()) return probe;
  probe.has_one_accumulator = epilogue.accumulators.size() == 1;

  const Inliner::Accumulator& accumulator =
      probe.accumulator.emplace(epilogue.accumulators.front());
  probe.reduction_axes = stages[accumulator.stage].reduction->axes;
  for (const Axis& axis : probe.reduction_axes) ranges.DeclareCounter(axis.name, axis.extent);
  probe.term_at = accumulator.at;
  probe.term_at.append_range(Variables(probe.reduction_axes));
  Inliner terms(stages, ranges);
  const Expr term = terms.Body(accumulator.stage, probe.term_at);
  probe.term_positions = LoadPositions(ExpressionsOf(terms, term));
  probe.positions.append_range(probe.term_positions);
  return probe;
}

bool ReducesContiguousAxis(const NestProbe& probe) {
  const bool has_columns =
      !probe.free.empty() && IsContiguous(probe.term_positions, probe.axes[probe.free.back()]);
  const Axis& last = probe.reduction_axes.back();
  return !has_columns && Volume({last}) >= 4 && IsContiguous(probe.term_positions, last);
}

ReductionProbe ProbeReduction(const Stages& stages, size_t stage) {
  if (Volume(stages[stage].axes) == 0) return {};
  const NestProbe probe = ProbeNest(stages, stage);
  if (probe.reduction_axes.empty()) return {};
  return {Volume(probe.reduction_axes), ReducesContiguousAxis(probe)};
}

std::vector<Expr> ExpressionsOf(const Inliner& inliner, const Expr& value) {
  std::vector<Expr> expressions{value};
  for (const Statement& let : inliner.lets) expressions.push_back(std::get<Let>(let).value);
  return expressions;
}

size_t InnerAxesWithin(const std::vector<Axis>& axes, int64_t terms) {
  size_t count = 0;
  while (count < axes.size() &&
         Volume({axes.end() - static_cast<int64_t>(count) - 1, axes.end()}) <= terms)
    ++count;
  return count;
}

}  // namespace granary
