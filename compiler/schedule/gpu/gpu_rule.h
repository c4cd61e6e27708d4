// The rules that schedule a kernel for a GPU when it has no tuning record. They look only at
// shapes, strides and the target, and never measure.
#pragma once

#include "compiler/schedule/gpu/gpu_schedule.h"
#include "compiler/target/target.h"
#include "ir/tensor/program.h"

namespace granary {

// Fails if CheckSchedulable does, if the program has an operation that is written as loops, or if
// the variant packs a parameter.
Result<GpuSchedule> GpuRuleSchedule(const TensorProgram& program, const Variant& variant,
                                    const Target& target);

}  // namespace granary
