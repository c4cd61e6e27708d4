// Emits the statements of one function. What only a CPU or only a GPU has is left to a subclass.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <string>

#include "compiler/codegen/common/expr_emitter.h"
#include "compiler/target/target.h"
#include "ir/loops/loops.h"

namespace granary {

// Where the next buffer starts, if this one starts at `offset`.
Expr EndOf(const Buffer& buffer, const Expr& offset);

class StatementEmitter {
 public:
  StatementEmitter(llvm::Function* function, const Target& target);
  virtual ~StatementEmitter() = default;

 protected:
  virtual void Emit(const Block& block);
  void EmitCounted(const For& loop, llvm::Value* begin, llvm::Value* end);
  // Stores the fault, if there was one, at `address`.
  void ReturnWithFaultAt(llvm::Value* address);
  llvm::Value* Offset(llvm::Value* address, const Expr& bytes);

  virtual void EmitParallel(const For& loop);
  virtual void EmitAllocation(const Allocate& allocate) = 0;  // Never of registers.
  virtual void EmitIntrinsic(const Intrinsic& intrinsic);

  llvm::Function* function_;
  llvm::IRBuilder<> builder_;
  llvm::Value* fault_;
  ExprEmitter exprs_;

 private:
  llvm::BasicBlock* NewBlock(const std::string& name);
  void EmitIf(llvm::Value* condition, llvm::function_ref<void()> then,
              llvm::function_ref<void()> otherwise);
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
