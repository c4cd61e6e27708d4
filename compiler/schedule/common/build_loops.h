// Turns a schedule into loops, whether the rules or a tuning record chose it.
#pragma once

#include "compiler/schedule/common/schedule.h"
#include "ir/loops/loops.h"
#include "ir/tensor/program.h"

namespace granary {

// Fails unless the program has exactly one result, which every schedule requires.
Status CheckSchedulable(const TensorProgram& program);

// Returns whether the program has a hybrid operation, which is one that is written as loops, such
// as a sort. Such a program gets its plain loops, and its schedule is ignored.
bool HasHybrid(const TensorProgram& program);

// Checks the schedule's placements and tilings, and returns a kernel with its parameters and result
// but an empty body. The program must have no hybrid operation.
Result<LoopKernel> StartLoops(const TensorProgram& program, const Schedule& schedule);

// Fails if the schedule does not suit the program. Any schedule that it accepts computes the
// program.
Result<LoopKernel> BuildLoops(const TensorProgram& program, const Schedule& schedule);

}  // namespace granary
