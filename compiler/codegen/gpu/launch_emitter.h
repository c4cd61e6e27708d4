// Emits a GPU kernel as LLVM functions, with one entry point for each of its launches.
#pragma once

#include <string>

#include "compiler/codegen/common/kernel_object.h"
#include "compiler/target/target.h"
#include "ir/loops/loops.h"

namespace llvm {
class Module;
}  // namespace llvm

namespace granary {

// Adds the entry points to `module`. The result describes them, but holds no code yet. Fails if the
// kernel's outermost block holds anything but launches and scratch allocations, or if the kernel
// has more parameters than a launch can take.
Result<KernelObject> EmitLaunches(const LoopKernel& kernel, const Target& target,
                                  const std::string& symbol, llvm::Module& module);

}  // namespace granary
