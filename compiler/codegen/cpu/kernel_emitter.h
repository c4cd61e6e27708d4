// Emits a kernel's functions: a GranaryKernel, and a GranaryLoopBody for each parallel loop.
#pragma once

#include <string>

#include "compiler/target/target.h"
#include "ir/loops/loops.h"

namespace llvm {
class Module;
}  // namespace llvm

namespace granary {

// In bytes, and in terms of the kernel's variables.
struct ScratchSizes {
  Expr shared;
  Expr thread;
};

ScratchSizes EmitKernel(const LoopKernel& kernel, const Target& target, const std::string& symbol,
                        llvm::Module& module);

}  // namespace granary
