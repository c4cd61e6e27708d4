#include "compiler/codegen/common/vector_math.h"

#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/PatternMatch.h>

#include <array>
#include <bit>
#include <limits>
#include <numbers>
#include <ranges>
#include <span>

namespace granary {
namespace {

using llvm::Value;
using llvm::PatternMatch::m_FAbs;
using llvm::PatternMatch::m_FNeg;
using llvm::PatternMatch::m_Value;
using llvm::PatternMatch::match;
using Builder = llvm::IRBuilder<>;
using Limits = std::numeric_limits<float>;

constexpr int kMantissaBits = 23;

// ln 2 is split in two (Cody and Waite), so that the high part times any exponent is exact.
constexpr float kLn2High = 0.693359375F;
constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);

Value* Like(const Value* x, double number) { return llvm::ConstantFP::get(x->getType(), number); }

Value* Bits(Builder& builder, Value* x) {
  return builder.CreateBitCast(x, x->getType()->getWithNewType(builder.getInt32Ty()));
}

// The coefficients start with the constant term.
Value* Polynomial(Builder& builder, Value* x, std::span<const float> coefficients) {
  Value* sum = Like(x, coefficients.back());
  for (const float coefficient : coefficients | std::views::reverse | std::views::drop(1)) {
    sum = MulAdd(builder, sum, x, Like(x, coefficient));
  }
  return sum;
}

Value* AtLeast(Builder& builder, Value* x, float low) {
  return builder.CreateSelect(builder.CreateFCmpOGT(Like(x, low), x), Like(x, low), x);
}

Value* Clamp(Builder& builder, Value* x, float low, float high) {
  x = AtLeast(builder, x, low);
  return builder.CreateSelect(builder.CreateFCmpOLT(Like(x, high), x), Like(x, high), x);
}

// Returns `usual`, but the result of `rare` in the lanes where `is_rare` holds.
Value* UnlessRare(Builder& builder, Value* is_rare, Value* usual, ExactFunction rare) {
  llvm::BasicBlock* before = builder.GetInsertBlock();
  auto* slow = llvm::BasicBlock::Create(builder.getContext(), "rare", before->getParent());
  auto* after = llvm::BasicBlock::Create(builder.getContext(), "after", before->getParent());
  builder.CreateCondBr(is_rare->getType()->isVectorTy() ? builder.CreateOrReduce(is_rare) : is_rare,
                       slow, after,
                       llvm::MDBuilder(builder.getContext()).createUnlikelyBranchWeights());
  builder.SetInsertPoint(slow);
  Value* mixed = builder.CreateSelect(is_rare, rare(), usual);
  builder.CreateBr(after);
  builder.SetInsertPoint(after);
  llvm::PHINode* merged = builder.CreatePHI(usual->getType(), 2);
  merged->addIncoming(usual, before);
  merged->addIncoming(mixed, slow);
  return merged;
}

// Returns sin(x + quarters pi / 2). With x = n pi / 2 + r, that is the sine or the cosine of r, or
// its negative. r is found in f64, since near a zero nearly all of x cancels.
Value* TurnedSine(Builder& builder, Value* x, int quarters, ExactFunction exact) {
  constexpr std::array kSine{1.0F, -0.16666651F, 0.008331925F, -0.00019484117F};
  constexpr std::array kCosine{1.0F, -0.5F, 0.041666638F, -0.0013886959F, 2.439365e-05F};
  // The high part times any n up to the limit is exact.
  constexpr double kQuarterHigh = 0x1.921fb544p+0;
  constexpr double kQuarterLow = 0x1.0b4611a626331p-34;
  constexpr float kLimit = 1 << 17;
  // Adding this rounds to an integer, and leaves that in the low bits.
  constexpr float kRounder = 3 << (kMantissaBits - 1);

  Value* rounded =
      MulAdd(builder, x, Like(x, 2 * std::numbers::inv_pi_v<float>), Like(x, kRounder));
  llvm::Type* wide = x->getType()->getWithNewType(builder.getDoubleTy());
  Value* n = builder.CreateFPExt(builder.CreateFSub(rounded, Like(x, kRounder)), wide);
  Value* rough = MulAdd(builder, n, Like(n, -kQuarterHigh), builder.CreateFPExt(x, wide));
  Value* r = builder.CreateFPTrunc(MulAdd(builder, n, Like(n, -kQuarterLow), rough), x->getType());
  Value* square = builder.CreateFMul(r, r);
  Value* sine = builder.CreateFMul(r, Polynomial(builder, square, kSine));
  Value* cosine = Polynomial(builder, square, kCosine);

  Value* bits = Bits(builder, rounded);
  Value* quadrant = builder.CreateAdd(bits, llvm::ConstantInt::get(bits->getType(), quarters));
  Value* is_odd = builder.CreateIsNeg(builder.CreateShl(quadrant, 31));
  Value* sign = builder.CreateShl(builder.CreateLShr(quadrant, 1), 31);
  Value* chosen = Bits(builder, builder.CreateSelect(is_odd, cosine, sine));
  Value* size = builder.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x);
  return UnlessRare(builder, builder.CreateFCmpOGT(size, Like(x, kLimit)),
                    builder.CreateBitCast(builder.CreateXor(chosen, sign), x->getType()), exact);
}

}  // namespace

Value* MulAdd(Builder& builder, Value* a, Value* b, Value* c) {
  return builder.CreateIntrinsic(llvm::Intrinsic::fmuladd, {a->getType()}, {a, b, c});
}

// With x = n ln 2 + r, the result is 2^n e^r. 2^n may not be a normal float, so it is applied as
// two factors. At the bottom of the range the first factor is exactly zero, which avoids the
// processor's slow handling of underflow.
Value* Exp(Builder& builder, Value* x) {
  constexpr std::array kExp{1.0F,         1.0F,        0.49999994F,  0.16666515F,
                            0.041668456F, 0.00836941F, 0.0013813161F};
  // Adding this rounds to an integer, and leaves the exponent field of 2^n in the low bits.
  constexpr float kRounder = (3 << (kMantissaBits - 1)) + 127;
  constexpr int kSubnormalShift = kMantissaBits + 1;
  constexpr float kLowest = -104.6F;

  // A softmax can write its arguments as -|y|, which makes the selects below fold away.
  const bool is_at_most_zero = match(x, m_FNeg(m_FAbs(m_Value())));
  x = is_at_most_zero ? AtLeast(builder, x, kLowest) : Clamp(builder, x, kLowest, 89);
  Value* is_negative = is_at_most_zero ? builder.getTrue() : builder.CreateFCmpOLT(x, Like(x, 0));
  Value* rounder =
      builder.CreateSelect(is_negative, Like(x, kRounder + kSubnormalShift), Like(x, kRounder - 1));
  Value* second =
      builder.CreateSelect(is_negative, Like(x, 1.0 / (1 << kSubnormalShift)), Like(x, 2));

  Value* rounded = MulAdd(builder, x, Like(x, std::numbers::log2e_v<float>), rounder);
  Value* n = builder.CreateFSub(rounded, rounder);
  Value* r = MulAdd(builder, n, Like(x, -kLn2Low), MulAdd(builder, n, Like(x, -kLn2High), x));
  Value* first =
      builder.CreateBitCast(builder.CreateShl(Bits(builder, rounded), kMantissaBits), x->getType());
  return builder.CreateFMul(builder.CreateFMul(Polynomial(builder, r, kExp), second), first);
}

// With x = 2^n (1 + f) and 1 + f between the square roots of 1/2 and 2, this is n ln 2 + ln(1 + f).
Value* Log(Builder& builder, Value* x) {
  constexpr std::array kAfterLinearTerm{-0.49999988F, 0.33333325F,  -0.25001583F,
                                        0.20001975F,  -0.16609082F, 0.14181814F,
                                        -0.13242985F, 0.129045F,    -0.076218635F};
  constexpr auto kLowestBits = std::bit_cast<uint32_t>(std::numbers::sqrt2_v<float> / 2);

  Value* is_subnormal = builder.CreateFCmpOLT(x, Like(x, Limits::min()));
  Value* bits = Bits(
      builder,
      builder.CreateSelect(is_subnormal, builder.CreateFMul(x, Like(x, 1 << kMantissaBits)), x));
  Value* exponent = builder.CreateAShr(
      builder.CreateSub(bits, llvm::ConstantInt::get(bits->getType(), kLowestBits)), kMantissaBits);
  Value* mantissa = builder.CreateSub(bits, builder.CreateShl(exponent, kMantissaBits));
  Value* f = builder.CreateFSub(builder.CreateBitCast(mantissa, x->getType()), Like(x, 1));
  Value* n =
      builder.CreateFSub(builder.CreateSIToFP(exponent, x->getType()),
                         builder.CreateSelect(is_subnormal, Like(x, kMantissaBits), Like(x, 0)));

  Value* small = MulAdd(builder, builder.CreateFMul(f, f), Polynomial(builder, f, kAfterLinearTerm),
                        builder.CreateFMul(n, Like(x, kLn2Low)));
  Value* log = MulAdd(builder, n, Like(x, kLn2High), builder.CreateFAdd(small, f));
  log = builder.CreateSelect(builder.CreateFCmpOLT(x, Like(x, Limits::infinity())), log, x);
  log =
      builder.CreateSelect(builder.CreateFCmpOEQ(x, Like(x, 0)), Like(x, -Limits::infinity()), log);
  return builder.CreateSelect(builder.CreateFCmpOLT(x, Like(x, 0)), Like(x, Limits::quiet_NaN()),
                              log);
}

// This is x P(x^2) / Q(x^2), up to the limit beyond which tanh rounds to 1.
Value* Tanh(Builder& builder, Value* x) {
  constexpr std::array kP{1.0F, 0.13381027F, 0.00349559F, 2.0609114e-05F, 1.33547005e-08F};
  constexpr std::array kQ{1.0F, 0.46714342F, 0.02587699F, 0.0003285638F, 7.776575e-07F};
  constexpr float kLimit = 9;
  Value* square = builder.CreateFMul(x, x);
  Value* numerator = builder.CreateFMul(x, Polynomial(builder, square, kP));
  Value* ratio = builder.CreateFDiv(numerator, Polynomial(builder, square, kQ));
  Value* is_far = builder.CreateFCmpOGT(square, Like(x, kLimit * kLimit));
  return Clamp(builder, builder.CreateSelect(is_far, x, ratio), -1, 1);
}

// Up to 1 this is x P(x^2). Beyond, it is 1 - 1 / Q(x)^16, whose last bits are right: they are all
// that is left of 1 + erf(x) in the negative tail of a GELU. Estrin's scheme would be quicker
// than Horner's, but it rounds Q enough to show in the outputs of whole models.
Value* Erf(Builder& builder, Value* x) {
  constexpr std::array kP{1.1283791F,    -0.37612325F,  0.1128018F,
                          -0.026711304F, 0.0049175406F, -0.00056313747F};
  constexpr std::array kQ{1.0010109F,    0.066246346F,    0.049743686F,  0.0023934622F,
                          0.0036840674F, -0.00068128714F, 0.00015004411F};
  Value* size = builder.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x);
  Value* limit = Like(x, 4);  // From here on it rounds to 1.
  Value* power = Polynomial(
      builder, builder.CreateSelect(builder.CreateFCmpOLT(limit, size), limit, size), kQ);
  for (int squaring = 0; squaring < 4; ++squaring) power = builder.CreateFMul(power, power);
  Value* far = builder.CreateFSub(Like(x, 1), builder.CreateFDiv(Like(x, 1), power));
  Value* near = builder.CreateFMul(x, Polynomial(builder, builder.CreateFMul(x, x), kP));
  return builder.CreateSelect(builder.CreateFCmpOLT(size, Like(x, 1)), near,
                              builder.CreateCopySign(far, x));
}

// Up to 1 this is x P(x^2). Beyond, it is a quarter turn less the angle of 1 / x.
Value* Atan(Builder& builder, Value* x) {
  constexpr std::array kP{1.0F,          -0.33333153F, 0.19993769F,  -0.14211024F, 0.10665893F,
                          -0.075519934F, 0.043209426F, -0.01636652F, 0.0029203598F};
  Value* size = builder.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x);
  Value* is_steep = builder.CreateFCmpOGT(size, Like(x, 1));
  Value* slope = builder.CreateSelect(is_steep, builder.CreateFDiv(Like(x, 1), size), size);
  Value* angle =
      builder.CreateFMul(slope, Polynomial(builder, builder.CreateFMul(slope, slope), kP));
  Value* complement = builder.CreateFSub(Like(x, std::numbers::pi_v<float> / 2), angle);
  return builder.CreateCopySign(builder.CreateSelect(is_steep, complement, angle), x);
}

Value* Sin(Builder& builder, Value* x, ExactFunction exact) {
  return TurnedSine(builder, x, 0, exact);
}

Value* Cos(Builder& builder, Value* x, ExactFunction exact) {
  return TurnedSine(builder, x, 1, exact);
}

// Below the limit, the f64 quotient cannot round to the next integer, and its product is exact.
Value* Remainder(Builder& builder, Value* a, Value* b, ExactFunction exact) {
  constexpr double kLimit = 2 << kMantissaBits;
  llvm::Type* wide = a->getType()->getWithNewType(builder.getDoubleTy());
  Value* dividend = builder.CreateFPExt(a, wide);
  Value* divisor = builder.CreateFPExt(b, wide);
  Value* quotient =
      builder.CreateUnaryIntrinsic(llvm::Intrinsic::trunc, builder.CreateFDiv(dividend, divisor));
  Value* rest = builder.CreateFPTrunc(
      builder.CreateFSub(dividend, builder.CreateFMul(quotient, divisor)), a->getType());
  Value* size = builder.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, quotient);
  Value* is_rare = builder.CreateOr(builder.CreateFCmpOGT(size, Like(size, kLimit)),
                                    builder.CreateFCmpUNO(rest, rest));
  return UnlessRare(builder, is_rare, builder.CreateCopySign(rest, a), exact);
}

}  // namespace granary
