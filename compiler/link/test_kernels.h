// Small kernels written in LLVM IR, so that linking is tested without the code generator.
#pragma once

#include <string_view>

#include "compiler/codegen/common/kernel_object.h"
#include "compiler/target/target.h"

namespace granary {

// In a parallel loop over `count` elements, runs `statements`. They see the index %i, the addresses
// %a, %b and %result of that 32-bit element in three buffers, and %fault. The symbol is `name` and
// the target.
KernelObject MakeElementwiseKernel(const Target& target, std::string_view name, int64_t count,
                                   std::string_view statements, std::string_view declarations = "");

}  // namespace granary
