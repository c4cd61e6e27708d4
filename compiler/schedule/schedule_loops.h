#pragma once

#include "compiler/schedule/common/variant.h"
#include "compiler/target/target.h"
#include "ir/loops/loops.h"
#include "ir/tensor/program.h"

namespace granary {

// A task's schedule stage: by the variant's tuning, or without one by the rules.
Result<LoopKernel> ScheduleLoops(const TensorProgram& program, const Variant& variant,
                                 const Target& target);

}  // namespace granary
