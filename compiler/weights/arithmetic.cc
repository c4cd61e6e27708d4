#include "compiler/weights/arithmetic.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>

#include "ir/expr/scalar.h"
#include "support/error.h"

namespace granary {
namespace {

void ApplyEach(auto operation, DType dtype, char* left, const char* right, int64_t count) {
  if (dtype == DType::kF32) {  // Nearly every weight, so it gets a loop that vectorises.
    for (size_t offset = 0; offset < count * sizeof(float); offset += sizeof(float)) {
      float a = 0;
      float b = 0;
      std::memcpy(&a, left + offset, sizeof a);
      std::memcpy(&b, right + offset, sizeof b);
      a = operation(a, b);
      std::memcpy(left + offset, &a, sizeof a);
    }
    return;
  }
  const auto bytes = static_cast<size_t>(count * ByteSize(dtype));
  for (int64_t i = 0; i < count; ++i) {
    const double value = operation(ReadScalar(dtype, {left, bytes}, i).real(),
                                   ReadScalar(dtype, {right, bytes}, i).real());
    WriteScalar(dtype, left, i, Narrow(dtype, Scalar::Real(value)));
  }
}

}  // namespace

void ApplyInPlace(Op op, DType dtype, char* left, const char* right, int64_t count) {
  const auto apply = [&](auto operation) { ApplyEach(operation, dtype, left, right, count); };
  switch (op) {
    case Op::kAdd:
      return apply(std::plus());
    case Op::kSub:
      return apply(std::minus());
    case Op::kMul:
      return apply(std::multiplies());
    case Op::kDiv:
      return apply(std::divides());
    case Op::kSqrt:
      return apply([](auto a, auto) { return std::sqrt(a); });
    default:
      Bug(Format("{} cannot be stored", Name(op)));
  }
}

void MultiplyMatrices(std::span<const float> left, int64_t depth, const char* __restrict right,
                      int64_t columns, char* __restrict into) {
  constexpr int64_t kBlock = 256;
  for (int64_t row = 0; row < std::ssize(left) / depth; ++row) {
    for (int64_t first = 0; first < columns; first += kBlock) {
      const int64_t count = std::min(kBlock, columns - first);
      // As wide as the sums of a product that is folded when compiling.
      std::array<double, kBlock> sums{};
      for (int64_t step = 0; step < depth; ++step) {
        const float factor = left[(row * depth) + step];
        const char* terms = right + (((step * columns) + first) * sizeof(float));
        for (int64_t i = 0; i < count; ++i) {
          float term = 0;
          std::memcpy(&term, terms + (i * sizeof term), sizeof term);
          sums[i] += factor * term;
        }
      }
      for (int64_t i = 0; i < count; ++i) {
        const auto sum = static_cast<float>(sums[i]);
        std::memcpy(into + (((row * columns) + first + i) * sizeof sum), &sum, sizeof sum);
      }
    }
  }
}

void ConvertElements(DType from_type, const char* from, DType into_type, char* into,
                     int64_t count) {
  const std::string_view elements(from, count * ByteSize(from_type));
  for (int64_t i = 0; i < count; ++i) {
    WriteScalar(into_type, into, i,
                ConvertScalar(from_type, into_type, ReadScalar(from_type, elements, i)));
  }
}

}  // namespace granary
