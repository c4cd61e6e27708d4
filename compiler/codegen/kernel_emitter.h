// Emits a kernel's functions: a GranaryKernel, and a GranaryLoopBody for each parallel loop.
#pragma once

#include <cstdint>
#include <string>

#include "compiler/target.h"
#include "ir/loops/loops.h"
#include "support/error.h"

namespace llvm {
class Module;
}  // namespace llvm

namespace granary {

// In bytes.
struct ScratchSizes {
  int64_t shared = 0;
  int64_t thread = 0;
};

Result<ScratchSizes> EmitKernel(const LoopKernel& kernel, const Target& target,
                                const std::string& symbol, llvm::Module& module);

}  // namespace granary
