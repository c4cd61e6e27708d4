// The launches that stand in for a hybrid operation's sequential loops on a GPU. None uses atomics,
// so every run gives the same bits.
#pragma once

#include "ir/loops/loops.h"
#include "ir/tensor/program.h"

namespace granary {

// Fails unless the program has only parameters, and hybrid operations with an Algorithm.
Result<LoopKernel> BuildParallelAlgorithm(const TensorProgram& program);

}  // namespace granary
