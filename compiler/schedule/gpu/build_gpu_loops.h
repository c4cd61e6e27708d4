// The one path from a GPU's schedule to loops, whoever chose the schedule.
#pragma once

#include "compiler/schedule/gpu/gpu_schedule.h"
#include "ir/loops/loops.h"
#include "ir/tensor/program.h"

namespace granary {

// Fails on a hybrid, and on a schedule that does not suit the program; any other computes it.
Result<LoopKernel> BuildLoops(const TensorProgram& program, const GpuSchedule& schedule);

}  // namespace granary
