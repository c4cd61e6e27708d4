// The rule that chooses the teams of a reduction on a GPU.
#pragma once

#include <cstddef>
#include <vector>

#include "compiler/schedule/common/stages.h"
#include "compiler/schedule/gpu/gpu_schedule.h"
#include "compiler/target/target.h"

namespace granary {

// Returns how many threads are enough to hide the latency of the target's memory.
inline int64_t BusyThreads(const Target& target) { return target.multiprocessors * 256; }

// Returns the teams for the first reduction in the stage's nest, for each range of the symbolic
// extents. Where no version's condition holds, one thread for each element is faster.
std::vector<Version> ChooseTeamVersions(const Stages& stages, size_t stage, const Target& target);

// Returns whether the stage's reduction is best done by teams however many points it has.
bool NeedsTeams(const Stages& stages, size_t stage);

}  // namespace granary
