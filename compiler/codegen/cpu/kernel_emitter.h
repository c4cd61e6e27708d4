// Emits a CPU kernel as LLVM functions that follow runtime/kernel_abi.h: one GranaryKernel, and one
// GranaryLoopBody for each parallel loop.
#pragma once

#include <string>

#include "compiler/target/target.h"
#include "ir/loops/loops.h"

namespace llvm {
class Module;
}  // namespace llvm

namespace granary {

// The bytes of scratch memory that a kernel needs, as formulas in its variables.
struct ScratchSizes {
  Expr global;  // Shared by all threads.
  Expr thread;  // For each thread.
};

// Adds the kernel to `module` under the name `symbol`. The kernel must have no loops over GPU
// blocks.
ScratchSizes EmitKernel(const LoopKernel& kernel, const Target& target, const std::string& symbol,
                        llvm::Module& module);

}  // namespace granary
