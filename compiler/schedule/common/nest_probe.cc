#include "compiler/schedule/common/nest_probe.h"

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

// Counts the instructions that data goes through.
int64_t SizeOf(const Expr& expr) {
  if (IsLeaf(expr.kind())) return 0;
  // A square root is one instruction, and the other functions take many.
  const bool is_long =
      ClassOf(expr.kind()) == ExprClass::kMathFunction && expr.kind() != ExprKind::kSqrt;
  int64_t size = is_long ? 16 : 1;
  for (const Expr& operand : expr.operands()) size += SizeOf(operand);
  return size;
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

std::vector<Expr> ExpressionsOf(const Inliner& inliner, const Expr& value) {
  std::vector<Expr> expressions{value};
  for (const Statement& let : inliner.lets) expressions.push_back(std::get<Let>(let).value);
  return expressions;
}

size_t AxesWithin(const std::vector<Axis>& axes, int64_t terms) {
  size_t count = 0;
  while (count < axes.size() &&
         Volume({axes.end() - static_cast<int64_t>(count) - 1, axes.end()}) <= terms)
    ++count;
  return count;
}

}  // namespace granary
