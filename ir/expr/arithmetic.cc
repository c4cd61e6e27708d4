#include "ir/expr/arithmetic.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "ir/expr/threefry.h"

namespace granary {
namespace {

using enum ExprKind;

double ApplyToReals(ExprKind kind, double a, double b) {
  switch (kind) {
    case kNeg:
      return -a;
    case kAbs:
      return std::abs(a);
    case kFloor:
      return std::floor(a);
    case kCeil:
      return std::ceil(a);
    case kRound:
      return std::nearbyint(a);
    case kSqrt:
      return std::sqrt(a);
    case kExp:
      return std::exp(a);
    case kLog:
      return std::log(a);
    case kSin:
      return std::sin(a);
    case kCos:
      return std::cos(a);
    case kTanh:
      return std::tanh(a);
    case kErf:
      return std::erf(a);
    case kAtan:
      return std::atan(a);
    case kAdd:
      return a + b;
    case kSub:
      return a - b;
    case kMul:
      return a * b;
    case kDiv:
      return a / b;
    case kRem:
      return std::fmod(a, b);
    case kPow:
      return std::pow(a, b);
    case kMin:
      return a < b || std::isnan(a) ? a : b;
    case kMax:
      return a > b || std::isnan(a) ? a : b;
    default:
      Bug(Name(kind));
  }
}

// A 16-bit float's result is rounded to f32 first, and then to its own type.
Scalar RoundResult(DType dtype, double exact) {
  return Narrow(dtype, Scalar::Real(dtype == DType::kF64 ? exact : static_cast<float>(exact)));
}

bool IsLess(DType dtype, Scalar a, Scalar b) {
  if (IsFloat(dtype)) return a.real() < b.real();
  if (IsSigned(dtype)) return a.integer < b.integer;
  return static_cast<uint64_t>(a.integer) < static_cast<uint64_t>(b.integer);
}

bool IsEqual(DType dtype, Scalar a, Scalar b) {
  return IsFloat(dtype) ? a.real() == b.real() : a.integer == b.integer;
}

// Computes in unsigned arithmetic, where overflow wraps instead of being undefined.
uint64_t ApplyToIntegers(ExprKind kind, DType dtype, Scalar left, Scalar right) {
  const auto a = static_cast<uint64_t>(left.integer);
  const auto b = static_cast<uint64_t>(right.integer);
  const auto quotient = [&](bool floors) -> uint64_t {
    if (!IsSigned(dtype)) return a / b;
    if (right.integer == -1) return -a;
    return floors ? FloorQuotient(left.integer, right.integer) : left.integer / right.integer;
  };
  switch (kind) {
    case kNeg:
      return -a;
    case kAbs:
      return IsLess(dtype, left, {}) ? -a : a;
    case kNot:
      return dtype == DType::kBool ? a ^ 1 : ~a;
    case kAdd:
      return a + b;
    case kSub:
      return a - b;
    case kMul:
      return a * b;
    case kDiv:
      return quotient(false);
    case kRem:
      return a - (quotient(false) * b);
    case kFloorDiv:
      return quotient(true);
    case kFloorMod:
      return a - (quotient(true) * b);
    case kMin:
      return IsLess(dtype, left, right) ? a : b;
    case kMax:
      return IsLess(dtype, left, right) ? b : a;
    case kAnd:
      return a & b;
    case kOr:
      return a | b;
    case kXor:
      return a ^ b;
    case kShiftLeft:
      return b < 64 ? a << b : 0;
    case kShiftRight:
      return b < 64 ? a >> b : 0;
    case kThreefry: {
      using Words = std::array<uint32_t, 2>;
      return std::bit_cast<uint64_t>(Threefry(std::bit_cast<Words>(a), std::bit_cast<Words>(b)));
    }
    default:
      Bug(Name(kind));
  }
}

Result<Scalar> AddProducts(ExprKind kind, std::span<const Scalar> operands) {
  int64_t sum = operands.front().integer;
  for (size_t first = 1; first < operands.size(); first += 4) {
    int64_t two = 0;
    for (size_t i = first; i < std::min(first + 4, operands.size()); i += 2)
      two += operands[i].integer * operands[i + 1].integer;
    if (kind == kBoundedDot && !std::in_range<int16_t>(two))
      return Fail("a bounded dot product overflows");
    sum += two;
  }
  return Narrow(DType::kI32, {sum});
}

}  // namespace

Result<Scalar> Apply(ExprKind kind, DType dtype, std::span<const Scalar> operands) {
  const Scalar a = operands.front();
  const Scalar b = operands.size() > 1 ? operands[1] : Scalar{};
  switch (kind) {
    case kEqual:
      return Scalar{IsEqual(dtype, a, b)};
    case kLess:
      return Scalar{IsLess(dtype, a, b)};
    case kLessEqual:
      return Scalar{IsLess(dtype, a, b) || IsEqual(dtype, a, b)};
    case kSelect:
    case kBranch:
      return a.integer != 0 ? b : operands[2];
    case kMulAdd:
      return RoundResult(dtype, std::fma(a.real(), b.real(), operands[2].real()));
    case kDot:
    case kBoundedDot:
      return AddProducts(kind, operands);
    case kCheckedIndex:
      if (a.integer < 0 || a.integer >= b.integer) return Fail("an index is out of range");
      return a;
    default:
      break;
  }
  if (IsFloat(dtype)) return RoundResult(dtype, ApplyToReals(kind, a.real(), b.real()));
  if (IsDivision(kind) && b.integer == 0) return Fail("an integer is divided by zero");
  return Narrow(dtype, {static_cast<int64_t>(ApplyToIntegers(kind, dtype, a, b))});
}

}  // namespace granary
