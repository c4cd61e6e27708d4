// The search space of a kernel on a GPU. Each version of a stage keeps the kind of binding that
// the rules give it, or may take one thread for each tile, and the knobs are that binding's sizes.
#pragma once

#include <functional>

#include "compiler/schedule/gpu/gpu_schedule.h"
#include "compiler/schedule/space/knobs.h"
#include "compiler/target/target.h"
#include "ir/tensor/program.h"

namespace granary {

// Returns the function that walks the space. It keeps no reference to the arguments. Fails if the
// rules do.
Result<std::function<GpuSchedule(const Chooser&)>> GpuWalk(const TensorProgram& program,
                                                           Precision precision,
                                                           const Target& target);

}  // namespace granary
