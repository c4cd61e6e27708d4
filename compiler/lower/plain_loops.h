// The most literal way from tensor expressions to loops: a buffer and a serial nest for each
// operation. It shares nothing with tiled code, so it can vouch for it.
#pragma once

#include "ir/loops/loops.h"
#include "ir/tensor/program.h"

namespace granary {

LoopKernel PlainLoops(const TensorProgram& program);

}  // namespace granary
