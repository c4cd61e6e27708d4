#pragma once

#include <functional>

#include "compiler/schedule/gpu/gpu_schedule.h"
#include "compiler/schedule/space/knobs.h"
#include "compiler/target/target.h"
#include "ir/tensor/program.h"

namespace granary {

// Each stage keeps the kind of binding that the rule gives it. The knobs are that binding's
// numbers. Fails where the rule does.
Result<std::function<GpuSchedule(const Chooser&)>> GpuWalk(const TensorProgram& program,
                                                           Precision precision,
                                                           const Target& target);

}  // namespace granary
