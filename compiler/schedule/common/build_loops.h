// The one path from a schedule to loops, whoever chose the schedule.
#pragma once

#include "compiler/schedule/common/schedule.h"
#include "ir/loops/loops.h"
#include "ir/tensor/program.h"

namespace granary {

// Whether a program can be scheduled at all: it must have one result.
Status CheckSchedulable(const TensorProgram& program);

// Such a program spells out its own loops, so its schedule is empty.
bool HasHybrid(const TensorProgram& program);

// The kernel's buffers, with an empty body, if the schedule's placements and tilings suit a program
// without a hybrid.
Result<LoopKernel> StartLoops(const TensorProgram& program, const Schedule& schedule);

// Fails on a schedule that does not suit the program; any other computes the program.
Result<LoopKernel> BuildLoops(const TensorProgram& program, const Schedule& schedule);

}  // namespace granary
