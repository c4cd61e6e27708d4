#include "compiler/schedule/common/prefetch.h"

#include <algorithm>
#include <map>
#include <optional>
#include <span>

#include "ir/expr/arithmetic.h"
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
    const int64_t step_length = stages.PanelsOf(source).width * terms_per_step;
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

Block PrefetchStreams(const Stages& stages, const std::vector<Expr>& loads, const Expr& lane,
                      int64_t lanes, const Ranges& ranges) {
  constexpr int64_t kLeadBytes = 4096;            // The streams share this lead.
  std::map<size_t, std::vector<Expr>> positions;  // By parameter.
  for (const Expr& load : loads) {
    const size_t source = stages.Source(load);
    if (!IsIndirect(load) && !stages.PanelsOf(source).IsRowMajor() && Mentions(load, lane.name()))
      positions[source].push_back(load.operand(0));
  }
  const auto in_lane = [&](const Expr& position, int64_t number) {
    return Simplify(Substitute(position, {{lane.name(), number}}), ranges);
  };
  Block prefetches;
  for (const auto& [source, own] : positions) {
    const auto [width, interleave] = stages.PanelsOf(source);
    const DType dtype = stages[source].dtype;
    const int64_t lead = kLeadBytes / ByteSize(dtype) / CeilQuotient(lanes, width);
    const Expr last = Simplify(in_lane(own.back(), 0) - in_lane(own.front(), 0), ranges);
    const int64_t step = last.AsInteger().value_or(0) - (interleave - 1) + (width * interleave);
    for (int64_t first = 0; first < lanes; first += width) {
      for (int64_t line = 0; line < std::min(step, lead); line += LineLength(dtype)) {
        prefetches.emplace_back(
            Prefetch{stages[source].name, in_lane(own.front() + (lead + line), first)});
      }
    }
  }
  return prefetches;
}

For PrefetchShare(const Expr& first, const Expr& length, const Expr& index, const Expr& tiles,
                  Ranges ranges) {
  const int64_t line_length = LineLength(first.dtype());
  const Expr lines = Simplify(CeilDiv(CeilDiv(length, line_length), Max(tiles, 1)), ranges);
  const Expr line = Expr::Variable("line");
  ranges.DeclareCounter(line.name(), lines);
  const Expr position = first.operand(0) + (((index * lines) + line) * line_length);
  return {
      LoopKind::kSerial, line.name(), lines, {Prefetch{first.name(), Simplify(position, ranges)}}};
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
