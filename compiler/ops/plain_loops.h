// The most literal way from tensor expressions to loops: a buffer and a serial nest for each
// operation. It shares nothing with the scheduler, so it can vouch for it.
#pragma once

#include "ir/loops/loops.h"
#include "ir/tensor/program.h"

namespace granary {

// Fails on a symbolic extent.
Result<LoopKernel> PlainLoops(const Program& program);

}  // namespace granary
