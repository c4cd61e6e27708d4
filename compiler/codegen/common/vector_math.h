// Emits transcendental functions of f32 scalars and vectors inline, because LLVM would call libm
// once for each lane. The coefficients are minimax fits of the relative error.
#pragma once

#include <llvm/IR/IRBuilder.h>

namespace granary {

// Each propagates NaN, and has a relative error below 5e-7 wherever its result is a normal float.
// `Exp` underflows gradually, through the subnormals.
llvm::Value* Exp(llvm::IRBuilder<>& builder, llvm::Value* x);
llvm::Value* Log(llvm::IRBuilder<>& builder, llvm::Value* x);
llvm::Value* Tanh(llvm::IRBuilder<>& builder, llvm::Value* x);
llvm::Value* Erf(llvm::IRBuilder<>& builder, llvm::Value* x);
llvm::Value* Atan(llvm::IRBuilder<>& builder, llvm::Value* x);

// These are as accurate. They take the result for an angle of many thousand turns from `exact`,
// which runs only if some lane has one.
using ExactFunction = llvm::function_ref<llvm::Value*()>;
llvm::Value* Sin(llvm::IRBuilder<>& builder, llvm::Value* x, ExactFunction exact);
llvm::Value* Cos(llvm::IRBuilder<>& builder, llvm::Value* x, ExactFunction exact);
// This is exactly fmod. It calls on `exact` for a huge quotient, or an operand that is not finite.
llvm::Value* Remainder(llvm::IRBuilder<>& builder, llvm::Value* a, llvm::Value* b,
                       ExactFunction exact);

// Emits a * b + c, which is fused if the target has an FMA instruction.
llvm::Value* MulAdd(llvm::IRBuilder<>& builder, llvm::Value* a, llvm::Value* b, llvm::Value* c);

}  // namespace granary
