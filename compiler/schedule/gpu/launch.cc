#include "compiler/schedule/gpu/launch.h"

#include <algorithm>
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

void LaunchBuilder::Write(const CodeScope::Body& write) {
  CodeScope scope(std::move(ranges));
  write(scope);
  code.append_range(std::move(scope.code));
  ranges = std::move(scope.ranges);
}

// A *row* is a warp, or `stride` threads if those are more. Rows meet in shared memory.
void LaunchBuilder::CombineAcrossBlock(ExprKind combiner, const Expr& place, int64_t stride) {
  code.append_range(CombineAcrossLanes(combiner, place, kWarpSize, stride));
  const int64_t row = std::max(stride, kWarpSize);
  const int64_t rows = threads / row;
  if (rows == 1) return;
  const LocalBuffer parts{place.name() + "_of_warps", place.dtype()};
  const Expr column = FloorMod(thread, stride);
  Allocate({parts.name, parts.dtype, rows * stride});
  AppendBelow(FloorMod(thread, row), stride, ranges,
              {StoreInto(parts[FloorDiv(thread, row) * stride + column], place)}, code);
  code.emplace_back(Intrinsic{IntrinsicKind::kBarrier});
  if (stride == 1) {
    code.emplace_back(StoreInto(place, parts[FloorMod(thread, rows)]));
    code.append_range(CombineAcrossLanes(combiner, place, rows));
    return;
  }
  code.emplace_back(StoreInto(place, parts[column]));
  for (int64_t i = 1; i < rows; ++i)
    code.emplace_back(
        StoreInto(place, Expr::Make(combiner, {place, parts[column + (i * stride)]})));
}

Result<Statement> LaunchBuilder::Finish() && {
  if (threads <= 0 || threads > kMaxBlockThreads || threads % kWarpSize != 0)
    return Fail("a block cannot have {} threads", threads);
  if (shared_bytes_ > kMaxSharedBytes) return Fail("a block cannot have {} bytes", shared_bytes_);
  over_blocks_.body.emplace_back(For{LoopKind::kThreads, thread.name(), threads, std::move(code)});
  return std::move(over_blocks_);
}

Statement LaunchOver(const Expr& count, const CodeScope::LoopBody& body) {
  constexpr int64_t kThreads = 128;
  LaunchBuilder launch(CeilDiv(count, kThreads), kThreads);
  const Expr item = launch.Name("item", launch.block * kThreads + launch.thread);
  launch.Write([&](CodeScope& scope) {
    scope.If(Less(item, count), [&](CodeScope& inside) { body(inside, item); });
  });
  return Must(std::move(launch).Finish());
}

Block ChooseLaunches(const Expr& condition, Block then, Block otherwise) {
  const Expr simplified = Simplify(condition);
  if (const auto known = simplified.AsInteger()) return std::move(known != 0 ? then : otherwise);
  return {If{simplified, std::move(then), std::move(otherwise)}};
}

Expr SplitsFor(int64_t least_blocks, const Expr& blocks) {
  return least_blocks <= 0 ? 1 : Simplify(FloorDiv(least_blocks - 1, Max(blocks, 1)) + 1);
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

Block CombineAcrossLanes(ExprKind combiner, const Expr& place, int64_t lanes, int64_t stride) {
  if (lanes <= stride) return {};
  const Expr other = Expr::Load("other_lane", place.dtype(), {0});
  Block code{Allocate{Memory::kRegisters, {other.name(), other.dtype(), 1}}};
  for (int64_t mask = lanes / 2; mask >= stride; mask /= 2) {
    code.emplace_back(Intrinsic{IntrinsicKind::kShuffle, {other, place, mask}});
    code.emplace_back(StoreInto(place, Expr::Make(combiner, {place, other})));
  }
  // The loop only gives the temporary register a scope of its own.
  return {For{LoopKind::kUnrolled, "once", 1, std::move(code)}};
}

}  // namespace granary
