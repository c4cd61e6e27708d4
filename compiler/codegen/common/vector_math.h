// Transcendental functions of f32 scalars and vectors, inline, because LLVM would call libm once
// for each lane. The coefficients are minimax fits of the relative error.
#pragma once

#include <llvm/IR/IRBuilder.h>

namespace granary {

// Each has a relative error below 5e-7, and keeps NaN. `Exp` gives zero below -86.9, where the
// true value is under 2e-38.
llvm::Value* Exp(llvm::IRBuilder<>& builder, llvm::Value* x);
llvm::Value* Log(llvm::IRBuilder<>& builder, llvm::Value* x);
llvm::Value* Tanh(llvm::IRBuilder<>& builder, llvm::Value* x);
llvm::Value* Erf(llvm::IRBuilder<>& builder, llvm::Value* x);

llvm::Value* MulAdd(llvm::IRBuilder<>& builder, llvm::Value* a, llvm::Value* b, llvm::Value* c);

}  // namespace granary
