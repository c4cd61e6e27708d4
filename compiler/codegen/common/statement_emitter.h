// Emits LLVM IR for the statements of one function. The subclasses in cpu/ and gpu/ add what
// differs between devices: parameters, memory, parallel loops and intrinsics.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <string>

#include "compiler/codegen/common/expr_emitter.h"
#include "compiler/target/target.h"
#include "ir/loops/loops.h"

namespace granary {

// Returns the aligned byte offset at which the next buffer can start, if `buffer` starts at
// `offset`.
Expr EndOf(const Buffer& buffer, const Expr& offset);

class StatementEmitter {
 public:
  // Starts the body of `function`, which must be empty. `target` must outlive the emitter.
  StatementEmitter(llvm::Function* function, const Target& target);
  virtual ~StatementEmitter() = default;

 protected:
  virtual void Emit(const Block& block);
  // Emits a serial loop over the iterations from `begin` up to, but not including, `end`. Returns
  // the branch of its back edge.
  llvm::Instruction* EmitCounted(const For& loop, llvm::Value* begin, llvm::Value* end);
  // Ends the function. If a fault has occurred, the code first stores it at `address`.
  void ReturnWithFaultAt(llvm::Value* address);
  llvm::Value* Offset(llvm::Value* address, const Expr& bytes);

  virtual void EmitSerial(const For& loop);
  virtual void EmitParallel(const For& loop);
  virtual void EmitAllocation(const Allocate& allocate) = 0;  // Not called for registers.
  virtual void EmitIntrinsic(const Intrinsic& intrinsic);

  llvm::Function* function_;
  llvm::IRBuilder<> builder_;
  FaultSlots fault_;
  ExprEmitter exprs_;

 private:
  llvm::BasicBlock* NewBlock(const std::string& name);
  void EmitIf(llvm::Value* condition, llvm::function_ref<void()> then,
              llvm::function_ref<void()> otherwise);
  bool GainsFromWideVectors(const For& loop) const;
  int64_t LaneBytes(const For& loop) const;
  void EmitVector(const For& loop, int64_t count);

  void Emit(const For& loop);
  void Emit(const If& branch);
  void Emit(const Allocate& allocate);
  void Emit(const Let& let) { exprs_.Emit(let); }
  void Emit(const Store& store) { exprs_.Emit(store); }
  void Emit(const Prefetch& prefetch) { exprs_.Emit(prefetch); }
  void Emit(const Intrinsic& intrinsic) { EmitIntrinsic(intrinsic); }

  const Target& target_;
};

}  // namespace granary
