// Conversions between the bits of f16 or bf16 and wider floats, in integer arithmetic, because LLVM
// would call helpers that libc lacks on most targets.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "ir/dtype.h"

namespace granary {

// To f32, exactly.
llvm::Value* FromShortFloat(llvm::IRBuilder<>& builder, DType from, llvm::Value* bits);
// From f32 or f64, to the nearest, with ties to even.
llvm::Value* ToShortFloat(llvm::IRBuilder<>& builder, DType into, llvm::Value* real);

}  // namespace granary
