// The most literal translation of tensor expressions into loops, with a buffer and a serial loop
// nest for each operation. It shares no code with the schedules, so tests can check them against
// it.
#pragma once

#include "ir/loops/loops.h"
#include "ir/tensor/program.h"

namespace granary {

// Every buffer is row-major. Sums of f32 are accumulated in f64.
LoopKernel PlainLoops(const TensorProgram& program);

}  // namespace granary
