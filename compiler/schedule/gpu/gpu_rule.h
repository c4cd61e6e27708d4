// The rules that schedule a kernel for a GPU when it has no tuning record. They look only at
// shapes, strides and the target, and never measure.
#pragma once

#include <vector>

#include "compiler/schedule/gpu/gpu_schedule.h"
#include "compiler/target/target.h"
#include "ir/tensor/program.h"

namespace granary {

// Returns how each parameter is best packed. Tensor cores read bytes only along K, so the weights
// of a product of bytes are transposed. All else is row-major.
std::vector<Panels> GpuRulePanels(const TensorProgram& program);

// Fails if CheckSchedulable does, or if the variant has pitches. The schedule of a program with a
// hybrid operation holds nothing but the variant.
Result<GpuSchedule> GpuRuleSchedule(const TensorProgram& program, const Variant& variant,
                                    const Target& target);

}  // namespace granary
