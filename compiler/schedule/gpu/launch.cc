#include "compiler/schedule/gpu/launch.h"

#include <utility>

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
