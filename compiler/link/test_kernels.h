// Small kernels written in LLVM IR, so that linking is tested without the code generator.
#pragma once

#include <string_view>

#include "compiler/codegen/common/kernel_object.h"
#include "compiler/target/target.h"

namespace granary {

// Returns a kernel that runs `statements` in a parallel loop over `count` elements. They can use
// the index %i, the addresses %a, %b and %result of that 32-bit element in three buffers, and the
// address %fault. The kernel's symbol is made of `name` and the target's name.
KernelObject MakeElementwiseKernel(const Target& target, std::string_view name, int64_t count,
                                   std::string_view statements, std::string_view declarations = "");

}  // namespace granary
