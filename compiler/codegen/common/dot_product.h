// Finds dot products of bytes in expressions, and emits them with the target's instructions.
//
// To add an instruction, give it a row of kDotInstructions in dot_product.cc, and name its feature
// in Target::HasByteDot. docs/adding-a-target.md has the steps for a new feature and its target.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <array>
#include <optional>

#include "compiler/target/target.h"
#include "ir/expr/expr.h"
#include "ir/expr/ranges.h"

namespace granary {

// The i32 expression sum + left[0] * r[0] + ... + left[3] * r[3], where r[0] is the load `right`
// and r[1] to r[3] are the elements that follow it. Each byte is widened to i32 first.
struct ByteDot {
  static constexpr size_t kTerms = 4;

  Expr sum;
  std::array<Expr, kTerms> left;  // These are u8 if `right` is i8, and i8 if it is u8.
  Expr right;
};

// Returns the parts of `expr` if it has the form of a ByteDot.
std::optional<ByteDot> MatchByteDot(const Expr& expr, const Ranges& ranges);

// Returns `sums` plus, in each lane, the dot product of four unsigned and four signed bytes. All
// three values are i32 vectors of one length, and the last two pack four bytes into each lane. If
// the target has no instruction of that width, portable code computes the same exact result.
llvm::Value* AddByteDots(llvm::IRBuilder<>& builder, const Target& target, llvm::Value* sums,
                         llvm::Value* unsigned_bytes, llvm::Value* signed_bytes);

}  // namespace granary
