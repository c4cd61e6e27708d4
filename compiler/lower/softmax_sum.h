// The plain meaning of a sum with softmax weights: store the logits, take their softmax, and
// multiply that by the terms. It needs memory for every weight, so schedules avoid it if they can.
#pragma once

#include "compiler/lower/program_builder.h"
#include "ir/tensor/program.h"

namespace granary {

bool HasSoftmaxSum(const TensorProgram& program);

// Appends the plain operations that `sum` stands for. The last of them has its name.
Tensor AppendExpansion(ProgramBuilder& builder, const Operation& sum);

// Returns an equivalent program in which no reduction has softmax weights.
TensorProgram ExpandSoftmaxSums(const TensorProgram& program);

}  // namespace granary
