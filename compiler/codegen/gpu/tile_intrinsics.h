// Emits the loop IR's tile intrinsics as Hopper's TMA, mbarrier and wgmma instructions. LLVM has no
// intrinsic for wgmma, so they are inline PTX.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "ir/loops/intrinsic.h"

namespace granary {

class ExprEmitter;

// `tensor_map` is the address of the encoded map that a kCopyTile reads, and is otherwise unused.
void EmitTileIntrinsic(const Intrinsic& intrinsic, llvm::Value* tensor_map,
                       llvm::IRBuilder<>& builder, ExprEmitter& exprs);

// Makes this thread's earlier writes to shared memory visible to TMA and wgmma.
void EmitProxyFence(llvm::IRBuilder<>& builder);

}  // namespace granary
