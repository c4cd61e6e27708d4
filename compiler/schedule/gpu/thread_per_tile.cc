// Builds the launch for ThreadPerTile. It is a CPU's fused loop over tiles, with one thread for
// each iteration.

#include <utility>

#include "compiler/schedule/common/nest.h"
#include "compiler/schedule/gpu/build_gpu_loops.h"
#include "compiler/schedule/gpu/launch.h"

namespace granary {

Result<Block> BuildLaunches(const Stages& stages, size_t stage, const ThreadPerTile& binding) {
  const Tiling& tiling = stages.schedule.stages[stage].tiling;
  // On a symbolic extent, a larger tile's tail would be shifted onto another thread's elements.
  constexpr int64_t kMaxSide = 4;
  if (tiling.rows > kMaxSide || tiling.columns > kMaxSide || tiling.loops_epilogue ||
      tiling.prefetches_panels || binding.threads <= 0) {
    return Fail("its tiling does not suit a thread");
  }
  For nest = GRANARY_TRY(BuildNest(stages, stage, {}, {}));
  LaunchBuilder launch(CeilDiv(nest.extent, binding.threads), binding.threads);
  const Expr item = launch.block * launch.threads + launch.thread;
  nest.body.insert(nest.body.begin(), Let{nest.variable, item});
  AppendBelow(item, nest.extent, launch.ranges, std::move(nest.body), launch.code);
  return Block{GRANARY_TRY(std::move(launch).Finish())};
}

}  // namespace granary
