#pragma once

#include "compiler/schedule/gpu/gpu_schedule.h"
#include "compiler/target/target.h"
#include "ir/tensor/program.h"

namespace granary {

// The schedule that a kernel gets on a GPU without tuning. It looks only at shapes, strides and the
// target. Fails on a hybrid, and where CheckSchedulable does.
Result<GpuSchedule> GpuRuleSchedule(const TensorProgram& program, const Variant& variant,
                                    const Target& target);

}  // namespace granary
