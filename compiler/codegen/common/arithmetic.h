// Emits the LLVM instructions for one operation of the expression IR, on scalars or on vectors of
// equal length. A bool is represented as an i1, and a 16-bit float as an i16 that holds its bits.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <array>
#include <span>

#include "compiler/target/target.h"
#include "ir/expr/expr.h"
#include "runtime/kernel_abi.h"

namespace granary {

// An i64 on the stack for each field of a GranaryFault.
using FaultSlots = std::array<llvm::Value*, 3>;

class ArithmeticEmitter {
 public:
  // On a bad index or a division by zero, the emitted code describes it in `fault`, and continues
  // with a harmless value.
  ArithmeticEmitter(llvm::IRBuilder<>& builder, const FaultSlots& fault, const Target& target)
      : builder_(builder),
        fault_(fault),
        is_gpu_(target.IsGpu()),
        converts_halves_(is_gpu_ || target.Has(Feature::kF16c) ||
                         target.architecture == Architecture::kArm) {}

  llvm::Type* TypeOf(DType dtype) const;
  llvm::Value* Constant(DType dtype, Scalar value) const;
  llvm::Value* Cast(DType from, DType into, llvm::Value* value);

  // Emits what granary::Apply computes. `dtype` is the type of the last operand.
  llvm::Value* Apply(ExprKind kind, DType dtype, std::span<llvm::Value* const> operands);

  // Reduces a vector to a scalar with the binary operation `combiner`, in a tree.
  llvm::Value* CombineLanes(ExprKind combiner, DType dtype, llvm::Value* vector);

 private:
  llvm::Value* SaturateToSmallInteger(DType into, llvm::Value* value);
  llvm::Value* SaturateToSigned(DType into, llvm::Value* value);
  llvm::Value* ApplyToFloats(ExprKind kind, DType dtype, llvm::Value* a, llvm::Value* b);
  llvm::Value* ApplyToIntegers(ExprKind kind, bool is_signed, llvm::Value* a, llvm::Value* b);
  llvm::Value* MinOrMax(llvm::CmpInst::Predicate predicate, llvm::Value* a, llvm::Value* b);
  llvm::Value* Divide(ExprKind kind, bool is_signed, llvm::Value* a, llvm::Value* b);
  llvm::Value* CallLibm(std::string_view name, llvm::ArrayRef<llvm::Value*> operands);
  // `details` are the values of the fields after the kind.
  void FaultIf(llvm::Value* condition, GranaryFault::Kind kind,
               llvm::ArrayRef<llvm::Value*> details = {});

  llvm::IRBuilder<>& builder_;
  FaultSlots fault_;
  bool is_gpu_;           // A GPU converts 16-bit floats in hardware, and uses libdevice for libm.
  bool converts_halves_;  // There are instructions that convert between f16 and f32.
};

// Returns the number of elements of a vector, or 1 for a scalar.
unsigned LaneCount(const llvm::Value* value);

}  // namespace granary
