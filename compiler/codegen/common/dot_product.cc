#include "compiler/codegen/common/dot_product.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <algorithm>
#include <array>
#include <utility>

#include "compiler/codegen/common/arithmetic.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

using llvm::Value;

// Emits an intrinsic that takes the sums, the unsigned bytes and the signed bytes, in that order.
template <llvm::Intrinsic::ID kIntrinsic>
Value* CallIntrinsic(llvm::IRBuilder<>& builder, Value* sums, Value* unsigned_bytes,
                     Value* signed_bytes) {
  llvm::Type* bytes = llvm::Intrinsic::getType(builder.getContext(), kIntrinsic)->getParamType(1);
  return builder.CreateIntrinsic(kIntrinsic, {sums, builder.CreateBitCast(unsigned_bytes, bytes),
                                              builder.CreateBitCast(signed_bytes, bytes)});
}

struct DotInstruction {
  Feature feature;  // The target must have this.
  unsigned vector_bits;
  // Has the contract of AddByteDots. In particular, it must not saturate.
  Value* (*emit)(llvm::IRBuilder<>& builder, Value* sums, Value* unsigned_bytes,
                 Value* signed_bytes);
};

// The dot-product instructions. The first row that suits the target and the vector is used.
//
// An instruction leaves more registers for a tile than AddInPairs does, so Target::HasByteDot tells
// the schedules of it. In tests/codegen, UsesEachTargetsDotProductOfBytes holds the two together.
constexpr auto kDotInstructions = std::to_array<DotInstruction>({
    {Feature::kAvx512Vnni, 128, CallIntrinsic<llvm::Intrinsic::x86_avx512_vpdpbusd_128>},
    {Feature::kAvx512Vnni, 256, CallIntrinsic<llvm::Intrinsic::x86_avx512_vpdpbusd_256>},
    {Feature::kAvx512Vnni, 512, CallIntrinsic<llvm::Intrinsic::x86_avx512_vpdpbusd_512>},
});

// The portable fallback. It widens the even bytes, and then the odd ones, to 16 bits, and adds
// their products in pairs. On x86, LLVM selects pmaddwd for that.
Value* AddInPairs(llvm::IRBuilder<>& builder, Value* sums, Value* unsigned_bytes,
                  Value* signed_bytes) {
  const unsigned lanes = LaneCount(sums);
  auto* halves = llvm::FixedVectorType::get(builder.getInt16Ty(), 2 * lanes);
  const auto widen = [&](Value* x) {
    return builder.CreateSExt(x, halves->getWithNewType(builder.getInt32Ty()));
  };
  Value* a = builder.CreateBitCast(unsigned_bytes, halves);
  Value* b = builder.CreateBitCast(signed_bytes, halves);
  const std::array tops{std::pair(builder.CreateAnd(a, 0xff), builder.CreateShl(b, 8)),
                        std::pair(builder.CreateLShr(a, 8), b)};
  for (const auto& [left, right_on_top] : tops) {
    Value* wide_left = widen(left);
    Value* products = builder.CreateMul(wide_left, widen(builder.CreateAShr(right_on_top, 8)));
    Value* even = builder.CreateShuffleVector(products, llvm::createStrideMask(0, 2, lanes));
    Value* odd = builder.CreateShuffleVector(products, llvm::createStrideMask(1, 2, lanes));
    sums = builder.CreateAdd(sums, builder.CreateAdd(even, odd));
  }
  return sums;
}

bool IsWidenedByte(const Expr& factor) {
  if (factor.kind() != ExprKind::kCast) return false;
  return factor.operand(0).dtype() == DType::kU8 || factor.operand(0).dtype() == DType::kI8;
}

}  // namespace

std::optional<ByteDot> MatchByteDot(const Expr& expr, const Ranges& ranges) {
  if (expr.dtype() != DType::kI32) return std::nullopt;
  ByteDot dot{.sum = expr};
  for (size_t term = ByteDot::kTerms; term-- > 0;) {
    if (dot.sum.kind() != ExprKind::kAdd) return std::nullopt;
    const Expr product = dot.sum.operand(1);
    if (product.kind() != ExprKind::kMul || !std::ranges::all_of(product.operands(), IsWidenedByte))
      return std::nullopt;
    dot.left[term] = product.operand(0).operand(0);
    const Expr later = std::exchange(dot.right, product.operand(1).operand(0));
    if (dot.right.kind() != ExprKind::kLoad || dot.right.dtype() == dot.left[term].dtype())
      return std::nullopt;
    if (term + 1 < ByteDot::kTerms &&
        (later.name() != dot.right.name() ||
         Simplify(later.operand(0) - dot.right.operand(0), ranges) != 1)) {
      return std::nullopt;
    }
    dot.sum = Expr(dot.sum.operand(0));
  }
  return dot;
}

Value* AddByteDots(llvm::IRBuilder<>& builder, const Target& target, Value* sums,
                   Value* unsigned_bytes, Value* signed_bytes) {
  for (const DotInstruction& instruction : kDotInstructions) {
    if (target.Has(instruction.feature) && instruction.vector_bits == 32 * LaneCount(sums))
      return instruction.emit(builder, sums, unsigned_bytes, signed_bytes);
  }
  return AddInPairs(builder, sums, unsigned_bytes, signed_bytes);
}

}  // namespace granary
