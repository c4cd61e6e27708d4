// The code generation stage turns a kernel's loops into machine code through LLVM. The schedule has
// already tiled, unrolled and vectorised the loops, so LLVM runs only a few clean-up passes and its
// back end.
#pragma once

#include <cstdint>
#include <string>

#include "compiler/codegen/common/kernel_object.h"
#include "compiler/target/target.h"
#include "ir/loops/loops.h"
#include "support/error.h"

namespace granary {

// Compiles a verified kernel into an object that defines `symbol`. Fails if the loops were
// scheduled for a CPU and the target is a GPU, or the reverse, or if they use registers or vector
// lanes in a way that no machine code can. For a GPU the result holds PTX; RunPtxas adds the cubin.
Result<KernelObject> GenerateObject(const LoopKernel& kernel, const Target& target,
                                    const std::string& symbol);

enum class Listing : uint8_t { kLlvm, kAssembly };
// Compiles as GenerateObject does, but returns the optimised LLVM IR or the assembly as text. A
// GPU's assembly is PTX.
Result<std::string> GenerateListing(const LoopKernel& kernel, const Target& target,
                                    Listing listing);

}  // namespace granary
