#include "compiler/codegen/common/short_float.h"

#include <bit>

namespace granary {
namespace {

using llvm::Value;
using Builder = llvm::IRBuilder<>;

constexpr uint32_t kMagnitudeMask = 0x7fff'ffff;
constexpr uint32_t kInfinityBits = 0x7f80'0000;
constexpr int kHalfShift = 13;  // The mantissa bits that f32 has beyond f16's.
constexpr int kBfloatShift = 16;

Value* Like(const Value* x, uint64_t number) {
  return llvm::ConstantInt::get(x->getType(), number);
}

Value* Reinterpret(Builder& builder, Value* x, llvm::Type* element) {
  return builder.CreateBitCast(x, x->getType()->getWithNewType(element));
}

// Returns the bits of `real` as an f32. An f64 is rounded to odd, so that a second rounding to
// fewer bits gives the same result as a single one.
Value* F32BitsOf(Builder& builder, Value* real) {
  if (real->getType()->getScalarType()->isFloatTy())
    return Reinterpret(builder, real, builder.getInt32Ty());
  Value* nearest =
      builder.CreateFPTrunc(real, real->getType()->getWithNewType(builder.getFloatTy()));
  Value* back = builder.CreateFPExt(nearest, real->getType());
  const auto magnitude = [&](Value* x) {
    return builder.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x);
  };
  Value* bits = Reinterpret(builder, nearest, builder.getInt32Ty());
  Value* went_up =
      builder.CreateZExt(builder.CreateFCmpOGT(magnitude(back), magnitude(real)), bits->getType());
  Value* is_inexact = builder.CreateZExt(builder.CreateFCmpONE(back, real), bits->getType());
  return builder.CreateOr(builder.CreateSub(bits, went_up), is_inexact);
}

// Shifts right, and rounds to the nearest integer with ties to even.
Value* ShiftRounding(Builder& builder, Value* bits, int shift) {
  Value* is_odd = builder.CreateAnd(builder.CreateLShr(bits, shift), 1);
  Value* below_half = Like(bits, (1U << (shift - 1)) - 1);
  return builder.CreateLShr(builder.CreateAdd(builder.CreateAdd(bits, below_half), is_odd), shift);
}

Value* HalfMagnitude(Builder& builder, Value* magnitude) {
  const auto bits_of = [&](float real) { return Like(magnitude, std::bit_cast<uint32_t>(real)); };
  Value* normal =
      ShiftRounding(builder, builder.CreateSub(magnitude, bits_of(0x1p-15F)), kHalfShift);
  // One ulp of the f32 0.5 is the smallest subnormal f16, so adding 0.5 does the rounding.
  Value* real = Reinterpret(builder, magnitude, builder.getFloatTy());
  Value* sum = builder.CreateFAdd(real, llvm::ConstantFP::get(real->getType(), 0.5));
  Value* subnormal =
      builder.CreateSub(Reinterpret(builder, sum, builder.getInt32Ty()), bits_of(0.5F));
  Value* finite =
      builder.CreateSelect(builder.CreateICmpULT(magnitude, bits_of(0x1p-14F)), subnormal, normal);
  return builder.CreateBinaryIntrinsic(llvm::Intrinsic::umin, finite, Like(finite, 0x7c00));
}

}  // namespace

Value* FromShortFloat(Builder& builder, DType from, Value* bits) {
  Value* wide = builder.CreateZExt(bits, bits->getType()->getWithNewType(builder.getInt32Ty()));
  if (from == DType::kBF16)
    return Reinterpret(builder, builder.CreateShl(wide, kBfloatShift), builder.getFloatTy());

  // The multiplication corrects for the different exponent biases, and normalises a subnormal.
  Value* magnitude = builder.CreateAnd(wide, 0x7fff);
  Value* small =
      Reinterpret(builder, builder.CreateShl(magnitude, kHalfShift), builder.getFloatTy());
  Value* scaled = Reinterpret(
      builder, builder.CreateFMul(small, llvm::ConstantFP::get(small->getType(), 0x1p112)),
      builder.getInt32Ty());
  Value* is_special = builder.CreateICmpUGE(magnitude, Like(wide, 0x7c00));
  Value* unsigned_bits =
      builder.CreateSelect(is_special, builder.CreateOr(scaled, kInfinityBits), scaled);
  Value* sign = builder.CreateShl(builder.CreateAnd(wide, 0x8000), 16);
  return Reinterpret(builder, builder.CreateOr(unsigned_bits, sign), builder.getFloatTy());
}

Value* ToShortFloat(Builder& builder, DType into, Value* real) {
  Value* bits = F32BitsOf(builder, real);
  Value* magnitude = builder.CreateAnd(bits, kMagnitudeMask);
  const bool is_half = into == DType::kF16;
  Value* rounded =
      is_half ? HalfMagnitude(builder, magnitude) : ShiftRounding(builder, magnitude, kBfloatShift);
  Value* is_nan = builder.CreateICmpUGT(magnitude, Like(bits, kInfinityBits));
  Value* unsigned_bits =
      builder.CreateSelect(is_nan, Like(bits, is_half ? 0x7e00 : 0x7fc0), rounded);
  Value* sign = builder.CreateAnd(builder.CreateLShr(bits, 16), 0x8000);
  return builder.CreateTrunc(builder.CreateOr(unsigned_bits, sign),
                             bits->getType()->getWithNewType(builder.getInt16Ty()));
}

}  // namespace granary
