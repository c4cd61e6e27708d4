// Emits conversions between the bits of an f16 or bf16 and wider floats, for scalars and vectors.
// They manipulate the bits, because on most CPUs LLVM's own conversions call helpers that libc
// lacks.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "ir/dtype.h"

namespace granary {

// Widens the bits of a value of type `from` to f32, which is exact.
llvm::Value* FromShortFloat(llvm::IRBuilder<>& builder, DType from, llvm::Value* bits);
// Rounds an f32 or f64 to the nearest value of type `into`, with ties to even, and returns its
// bits.
llvm::Value* ToShortFloat(llvm::IRBuilder<>& builder, DType into, llvm::Value* real);

}  // namespace granary
