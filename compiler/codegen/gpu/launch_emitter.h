// Emits a kernel for a GPU: an entry point for each of its launches.
#pragma once

#include <string>

#include "compiler/codegen/common/kernel_object.h"
#include "compiler/target/target.h"
#include "ir/loops/loops.h"

namespace llvm {
class Module;
}  // namespace llvm

namespace granary {

// Returns the kernel without its code. Fails if it has anything but launches and their scratch in
// its outermost block, or more parameters than a launch can take.
Result<KernelObject> EmitLaunches(const LoopKernel& kernel, const Target& target,
                                  const std::string& symbol, llvm::Module& module);

}  // namespace granary
