// Turns a GPU's schedule into loops, whether the rules or a tuning record chose it.
#pragma once

#include <cstddef>

#include "compiler/schedule/gpu/gpu_schedule.h"
#include "ir/loops/loops.h"
#include "ir/tensor/program.h"

namespace granary {

class Stages;

// Fails if the program has a hybrid operation without an algorithm, or if the schedule does not
// suit the program. Any schedule that it accepts computes the program.
Result<LoopKernel> BuildLoops(const TensorProgram& program, const GpuSchedule& schedule);

// Each of these returns the launches that compute one kRoot stage, and is defined in the file that
// is named after its binding. It fails if the binding does not suit the stage, which is how the
// rules and the search space find out whether one does.
Result<Block> BuildLaunches(const Stages& stages, size_t stage, const ThreadPerTile& binding);
Result<Block> BuildLaunches(const Stages& stages, size_t stage, const TiledTranspose& binding);
Result<Block> BuildLaunches(const Stages& stages, size_t stage,
                            const CrossThreadReduction& binding);
Result<Block> BuildLaunches(const Stages& stages, size_t stage, const TiledGemm& binding);
Result<Block> BuildLaunches(const Stages& stages, size_t stage, const FlashAttention& binding);

}  // namespace granary
