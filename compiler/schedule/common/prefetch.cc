#include "compiler/schedule/common/prefetch.h"

#include "ir/expr/simplify.h"

namespace granary {
namespace {

int64_t LineLength(DType dtype) {
  constexpr int64_t kCacheLineBytes = 64;
  return kCacheLineBytes / ByteSize(dtype);
}

}  // namespace

Block PrefetchNextSlice(const Stages& stages, const TermPosition& term, int64_t terms_per_step,
                        const Expr& index, const Expr& tiles) {
  const Operation& reduce = stages[term.stage];
  Ranges ranges = term.ranges;
  Bindings at_start;
  for (const Axis& axis : term.loops) {
    ranges.DeclareCounter(axis.name, axis.extent);
    at_start[axis.name] = 0;
  }
  Bindings first_term;
  for (size_t i = 0; const Axis& axis : AllAxes(reduce))
    first_term[axis.name] = Substitute(term.at[i++], at_start);
  const Expr steps = ElementCount(Extents(term.loops));
  const Expr step = index * steps + Flatten(Variables(term.loops), Extents(term.loops));

  Block prefetches;
  for (const Expr& load : LoadsIn(*reduce.body)) {
    const size_t source = stages.Source(load);
    const int64_t step_length = stages.PanelWidth(source) * terms_per_step;
    if (step_length == 0 || IsIndirect(load)) continue;
    const Expr next =
        stages.Position(source, Substitute(load, first_term).operands()) + steps * step_length;
    // A symbolic share is capped at one cache line, so that prefetching needs no loop.
    const int64_t line_length = LineLength(load.dtype());
    Expr share = CeilDiv(step_length, tiles);
    if (!share.AsInteger()) share = Min(share, line_length);
    for (int64_t line = 0; line < share.AsInteger().value_or(1); line += line_length)
      prefetches.emplace_back(Prefetch{load.name(), Simplify(next + step * share + line, ranges)});
  }
  return prefetches;
}

Block PrefetchLines(const Expr& access, const Expr& lane, int64_t lanes, const Ranges& ranges) {
  const Expr& position = access.operand(0);
  if (!ranges.Of(position) || IsIndirect(access) || Stride(position, lane.name()) != 1) return {};
  Block prefetches;
  for (int64_t line = 0; line < lanes; line += LineLength(access.dtype())) {
    prefetches.emplace_back(
        Prefetch{access.name(), Simplify(Substitute(position, {{lane.name(), line}}), ranges)});
  }
  return prefetches;
}

}  // namespace granary
