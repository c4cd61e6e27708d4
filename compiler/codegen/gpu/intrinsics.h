// The PTX instruction behind each intrinsic of the loops.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "compiler/codegen/common/expr_emitter.h"
#include "ir/loops/intrinsic.h"

namespace granary {

void EmitIntrinsic(const Intrinsic& intrinsic, llvm::IRBuilder<>& builder, ExprEmitter& exprs);

}  // namespace granary
