#include "compiler/schedule/gpu/launch.h"

#include <algorithm>
#include <utility>

#include "compiler/schedule/common/inliner.h"
#include "compiler/schedule/common/nest.h"
#include "compiler/schedule/gpu/gpu_schedule.h"
#include "ir/expr/simplify.h"

namespace granary {

LaunchBuilder::LaunchBuilder(const Expr& blocks, int64_t threads)
    : threads(threads), over_blocks_{LoopKind::kBlocks, block.name(), Simplify(blocks)} {
  ranges.DeclareCounter(block.name(), over_blocks_.extent);
  ranges.DeclareCounter(thread.name(), threads);
}

void LaunchBuilder::Allocate(const Buffer& buffer) {
  shared_bytes_ += buffer.size.value().integer * ByteSize(buffer.dtype);
  over_blocks_.body.emplace_back(granary::Allocate{Memory::kShared, buffer});
}

Expr LaunchBuilder::Name(const std::string& name, const Expr& index) {
  return NameIndex(name, index, ranges, code);
}

Result<Statement> LaunchBuilder::Finish() && {
  if (threads <= 0 || threads > kMaxBlockThreads || threads % kWarpSize != 0)
    return Fail("a block cannot have {} threads", threads);
  if (shared_bytes_ > kMaxSharedBytes) return Fail("a block cannot have {} bytes", shared_bytes_);
  over_blocks_.body.emplace_back(For{LoopKind::kThreads, thread.name(), threads, std::move(code)});
  return std::move(over_blocks_);
}

OpenLoop::OpenLoop(LoopKind kind, const std::string& variable, const Expr& extent, Ranges outside)
    : loop{kind, variable, Simplify(extent, outside)},
      counter(Expr::Variable(variable)),
      ranges(std::move(outside)) {
  ranges.DeclareCounter(variable, loop.extent);
}

void AppendBelow(const Expr& index, const Expr& extent, const Ranges& ranges, Block then,
                 Block& code) {
  AppendIf(Less(index, extent), ranges, std::move(then), code);
}

InlinedValue InlinedValue::Rewritten(const std::function<Expr(const Expr&)>& rewrite) const {
  InlinedValue rewritten{lets, rewrite(value)};
  for (Statement& statement : rewritten.lets) {
    Let& let = std::get<Let>(statement);
    let.value = rewrite(let.value);
  }
  return rewritten;
}

Block InlinedValue::StoredAs(const Expr& place, const Expr& stored) && {
  lets.emplace_back(StoreInto(place, stored));
  return std::move(lets);
}

InlinedValue InlineEpilogue(const Stages& stages, size_t stage, const std::vector<Expr>& at,
                            const Expr& sum, const Ranges& ranges) {
  Inliner inliner(stages, ranges);
  const Expr value = inliner.Element(stage, at);
  // Two reads of the same sum may simplify to different indices, and so be two accumulators.
  const auto replace = [&](const Expr& part) {
    const bool is_sum =
        part.kind() == ExprKind::kLoad &&
        std::ranges::contains(inliner.accumulators, part.name(), &Inliner::Accumulator::buffer);
    return is_sum ? sum : part;
  };
  return InlinedValue{inliner.lets, value}.Rewritten(
      [&](const Expr& expr) { return Rewrite(expr, replace); });
}

Expr PlaceOf(const Stages& stages, size_t stage, const std::vector<Expr>& at,
             const Ranges& ranges) {
  return Expr::Load(stages[stage].name, stages[stage].dtype,
                    {Simplify(stages.Position(stage, at), ranges)});
}

Block CombineAcrossLanes(ExprKind combiner, const Expr& place, int64_t lanes) {
  if (lanes == 1) return {};
  const Expr other = Expr::Load("other_lane", place.dtype(), {0});
  Block code{Allocate{Memory::kRegisters, {other.name(), other.dtype(), 1}}};
  for (int64_t mask = lanes / 2; mask > 0; mask /= 2) {
    code.emplace_back(Intrinsic{IntrinsicKind::kShuffle, {other, place, mask}});
    code.emplace_back(StoreInto(place, Expr::Make(combiner, {place, other})));
  }
  // The loop only gives the temporary register a scope of its own.
  return {For{LoopKind::kUnrolled, "once", 1, std::move(code)}};
}

}  // namespace granary
