#include "compiler/codegen/common/vector_math.h"

#include <array>
#include <bit>
#include <limits>
#include <numbers>
#include <ranges>
#include <span>

namespace granary {
namespace {

using llvm::Value;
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

Value* Clamp(Builder& builder, Value* x, float low, float high) {
  x = builder.CreateSelect(builder.CreateFCmpOGT(Like(x, low), x), Like(x, low), x);
  return builder.CreateSelect(builder.CreateFCmpOLT(Like(x, high), x), Like(x, high), x);
}

// Approximates an odd function by x P(x^2) / Q(x^2). Beyond `limit` the function must round to 1.
Value* Saturating(Builder& builder, Value* x, float limit, std::span<const float> p,
                  std::span<const float> q) {
  Value* square = builder.CreateFMul(x, x);
  Value* numerator = builder.CreateFMul(x, Polynomial(builder, square, p));
  Value* ratio = builder.CreateFDiv(numerator, Polynomial(builder, square, q));
  Value* is_far = builder.CreateFCmpOGT(square, Like(x, limit * limit));
  return Clamp(builder, builder.CreateSelect(is_far, x, ratio), -1, 1);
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

  x = Clamp(builder, x, -104.6F, 89);
  Value* is_negative = builder.CreateFCmpOLT(x, Like(x, 0));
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

Value* Tanh(Builder& builder, Value* x) {
  constexpr std::array kP{1.0F, 0.13381027F, 0.00349559F, 2.0609114e-05F, 1.33547005e-08F};
  constexpr std::array kQ{1.0F, 0.46714342F, 0.02587699F, 0.0003285638F, 7.776575e-07F};
  return Saturating(builder, x, 9, kP, kQ);
}

Value* Erf(Builder& builder, Value* x) {
  constexpr std::array kP{1.1283791F,    0.18966746F,    0.05266817F,
                          0.0037383742F, 0.00028506303F, 2.0664709e-06F};
  constexpr std::array kQ{1.0F,         0.5014212F,    0.11381923F,
                          0.014914334F, 0.0011573833F, 3.827004e-05F};
  return Saturating(builder, x, 3.9F, kP, kQ);
}

}  // namespace granary
