// Turns loops into machine code through LLVM. The loops already say how to tile, unroll and
// vectorise, so LLVM only tidies up and runs its back end.
#pragma once

#include <cstdint>
#include <string>

#include "compiler/codegen/common/kernel_object.h"
#include "compiler/target/target.h"
#include "ir/loops/loops.h"
#include "support/error.h"

namespace granary {

// Both take a verified kernel, and fail if its loops are for another kind of target. For a GPU the
// assembly is PTX, and the object has that but no cubin yet.
Result<KernelObject> GenerateObject(const LoopKernel& kernel, const Target& target,
                                    const std::string& symbol);

enum class Listing : uint8_t { kLlvm, kAssembly };
Result<std::string> GenerateListing(const LoopKernel& kernel, const Target& target,
                                    Listing listing);

}  // namespace granary
