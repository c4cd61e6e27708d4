// The instructions for each kind of expression, on scalars or on vectors of equal length. A bool is
// an i1, and a 16-bit float is its bits.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <span>

#include "ir/expr/expr.h"
#include "runtime/kernel_abi.h"

namespace granary {

class Arithmetic {
 public:
  // A fault is noted in `fault`, an i32 on the stack, and the computation goes on with a harmless
  // value.
  Arithmetic(llvm::IRBuilder<>& builder, llvm::Value* fault, bool is_gpu)
      : builder_(builder), fault_(fault), is_gpu_(is_gpu) {}

  llvm::Type* TypeOf(DType dtype) const;
  llvm::Value* Constant(DType dtype, Scalar value) const;
  llvm::Value* Cast(DType from, DType into, llvm::Value* value);

  // As granary::Apply.
  llvm::Value* Apply(ExprKind kind, DType dtype, std::span<llvm::Value* const> operands);

  // Combines a vector's lanes, in a tree.
  llvm::Value* CombineLanes(ExprKind combiner, DType dtype, llvm::Value* vector);

 private:
  llvm::Value* ToNarrow(DType into, llvm::Value* value);
  llvm::Value* ApplyToFloats(ExprKind kind, DType dtype, llvm::Value* a, llvm::Value* b);
  llvm::Value* ApplyToIntegers(ExprKind kind, bool is_signed, llvm::Value* a, llvm::Value* b);
  llvm::Value* Extreme(llvm::CmpInst::Predicate wins, llvm::Value* a, llvm::Value* b);
  llvm::Value* Divide(ExprKind kind, bool is_signed, llvm::Value* a, llvm::Value* b);
  llvm::Value* CallLibm(std::string_view name, llvm::ArrayRef<llvm::Value*> operands);
  void FaultIf(llvm::Value* condition, GranaryFault fault);

  llvm::IRBuilder<>& builder_;
  llvm::Value* fault_;
  bool is_gpu_;  // It converts 16-bit floats itself, and has libdevice for libm.
};

// One for a scalar.
unsigned LaneCount(const llvm::Value* value);

}  // namespace granary
