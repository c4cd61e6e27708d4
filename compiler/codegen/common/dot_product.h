// Sums of four products of bytes, which x86 computes for a whole vector in one or two instructions.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <array>
#include <optional>

#include "ir/expr/expr.h"
#include "ir/expr/ranges.h"

namespace granary {

// sum + i32(left[0]) * i32(right) + ... + i32(left[3]) * i32(the third element after right)
struct ByteDot {
  static constexpr size_t kTerms = 4;

  Expr sum;
  std::array<Expr, kTerms> left;  // u8 if `right` is i8, and the other way round.
  Expr right;                     // A load.
};

std::optional<ByteDot> MatchByteDot(const Expr& expr, const Ranges& ranges);

// All three are vectors of i32, and the last two hold four bytes in each lane.
llvm::Value* AddByteDots(llvm::IRBuilder<>& builder, bool has_instruction, llvm::Value* sums,
                         llvm::Value* unsigned_bytes, llvm::Value* signed_bytes);

}  // namespace granary
