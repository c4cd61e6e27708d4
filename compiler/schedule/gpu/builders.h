// The launches that compute one stage at the root, for each kind of binding. Each fails if the
// binding does not suit the stage.
#pragma once

#include "compiler/schedule/common/stages.h"
#include "compiler/schedule/gpu/gpu_schedule.h"

namespace granary {

Result<Block> BuildLaunches(const Stages& stages, size_t stage, const ByThreads& binding);
Result<Block> BuildLaunches(const Stages& stages, size_t stage, const ByTeams& binding);
Result<Block> BuildLaunches(const Stages& stages, size_t stage, const ByProductTiles& binding);
Result<Block> BuildLaunches(const Stages& stages, size_t stage, const ByAttentionTiles& binding);

}  // namespace granary
