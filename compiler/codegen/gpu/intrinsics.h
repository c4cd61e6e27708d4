// Maps the loop IR's GPU intrinsics, such as barriers, shuffles and tensor-core products, to
// NVVM's.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "ir/loops/intrinsic.h"

namespace granary {

class ExprEmitter;

// Emits `intrinsic` at the builder's insertion point. `exprs` evaluates and assigns its operands.
void EmitIntrinsic(const Intrinsic& intrinsic, llvm::IRBuilder<>& builder, ExprEmitter& exprs);

}  // namespace granary
