// Scheduling turns a kernel's tensor expressions, which say what to compute, into loops, which say
// how. It happens in two steps:
//
//   1. While planning, the driver chooses a Variant for each kernel (choose_variant.h). It needs
//      that much of the schedule to pack the weights and to form the kernel's cache key.
//   2. The task that compiles the kernel derives the whole schedule from the variant, and builds
//      its loops (ScheduleLoops, below).
//
// A schedule is plain data. It comes from the target's rules, which are heuristics over shapes and
// strides, or from a tuning record, which names a point in a search space around the rules' choice.
// The same code builds the loops either way.
//
//               CPU                      GPU
//   Schedule    common/schedule.h        gpu/gpu_schedule.h
//   Rules       cpu/cpu_rule.h           gpu/gpu_rule.h
//   Tuning      space/cpu_space.h        space/gpu_space.h
//   Loops       common/build_loops.h     gpu/build_gpu_loops.h
//
// A GPU's schedule contains a CPU's, and reuses its placement of stages and its loop nests. That is
// why those are in common/.
#pragma once

#include "compiler/schedule/common/variant.h"
#include "compiler/target/target.h"
#include "ir/loops/loops.h"
#include "ir/tensor/program.h"

namespace granary {

// Returns the program's loops, scheduled by the variant's tuning choices if it has any, and
// otherwise by the rules. Fails if the variant does not suit the program, or the target cannot run
// the program.
Result<LoopKernel> ScheduleLoops(const TensorProgram& program, const Variant& variant,
                                 const Target& target);

}  // namespace granary
