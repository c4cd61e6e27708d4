#include "tools/measure/synthetic_inputs.h"

#include <algorithm>
#include <random>

#include "ir/expr/expr.h"

namespace granary {
namespace {

// Longer tensors repeat with this period. It is prime, so a wrong stride reads different values.
constexpr int64_t kPeriod = 8191;

double SyntheticNumber(DType dtype, WideIntegers integers, std::mt19937& random) {
  const int coin = static_cast<int>(random() % 2);
  if (IsFloat(dtype)) return (1.0 + (random() % 16)) / (coin == 0 ? 16 : -16);
  if (dtype == DType::kBool) return coin;
  // Few trained weights are beyond seven bits, and a product's speed on AVX2 depends on that.
  if (dtype == DType::kI8 && random() % 1024 != 0) return static_cast<double>(random() % 128) - 64;
  if (!IsWideInteger(dtype))
    return static_cast<double>(random() % 256) - (IsSigned(dtype) ? 128 : 0);
  return integers == WideIntegers::kZerosAndOnes ? coin : integers == WideIntegers::kOnes;
}

}  // namespace

std::string SyntheticElements(DType dtype, int64_t bytes, uint32_t seed, WideIntegers integers) {
  std::mt19937 random(seed);
  const int64_t count = std::min(bytes / ByteSize(dtype), kPeriod);
  std::string period(count * ByteSize(dtype), '\0');
  for (int64_t i = 0; i < count; ++i) {
    const double number = SyntheticNumber(dtype, integers, random);
    WriteScalar(dtype, period.data(), i, Expr::Number(dtype, number).value());
  }
  std::string elements;
  elements.reserve(bytes);
  while (std::ssize(elements) < bytes) elements.append(period, 0, bytes - elements.size());
  return elements;
}

}  // namespace granary
