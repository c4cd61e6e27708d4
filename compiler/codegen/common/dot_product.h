// Emits dot products of narrow integers with the target's instructions.
//
// To add an instruction, give it a row of kDotInstructions in dot_product.cc.
// docs/adding-a-target.md has the steps for a new feature and its target.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <cstdint>
#include <map>
#include <span>

#include "compiler/target/target.h"
#include "ir/expr/expr.h"

namespace granary {

// One side of a dot product. Each word is a vector with DotLength(dtype) consecutive elements for
// every lane of the sums.
struct DotFactor {
  DType dtype;
  std::span<llvm::Value* const> words;
};

// A sum in i32 that is `before` plus the pairs of `narrow`, whose i16 elements are at most
// `largest` in magnitude.
struct NarrowSum {
  llvm::Value* before;
  llvm::Value* narrow;
  int64_t largest;
};

// Those that one function has computed so far. A later dot product may go on adding in i16.
using NarrowSums = std::map<const llvm::Value*, NarrowSum>;

// Returns `sums`, an i32 or a vector of them, plus the products of each lane's elements. The two
// factors have as many words. `kind` is kDot or kBoundedDot. The result is exact on every target.
llvm::Value* AddDotProducts(llvm::IRBuilder<>& builder, const Target& target, ExprKind kind,
                            llvm::Value* sums, DotFactor left, DotFactor right,
                            NarrowSums& narrow_sums);

}  // namespace granary
