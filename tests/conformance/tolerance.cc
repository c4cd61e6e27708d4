#include "tests/conformance/tolerance.h"

#include <cmath>

#include "ir/expr/scalar.h"

namespace granary::conformance {
namespace {

bool IsClose(double actual, double expected) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <=
         kAbsoluteTolerance + (kRelativeTolerance * std::abs(expected));
}

}  // namespace

Status CheckClose(const TensorData& actual, const TensorData& expected) {
  const DType dtype = expected.dtype;
  if (actual.dtype != dtype || actual.shape != expected.shape) {
    return Fail("the tensor is {}[{}], expected {}[{}]", Name(actual.dtype),
                Join(actual.shape, ", "), Name(dtype), Join(expected.shape, ", "));
  }
  for (int64_t index = 0; index < expected.ElementCount(); ++index) {
    const Scalar got = ReadScalar(dtype, actual.bytes.view, index);
    const Scalar wanted = ReadScalar(dtype, expected.bytes.view, index);
    if (IsFloat(dtype) && !IsClose(got.real(), wanted.real())) {
      return Fail("element {} is {}, expected {}", index, got.real(), wanted.real());
    }
    if (!IsFloat(dtype) && got.integer != wanted.integer) {
      return Fail("element {} is {}, expected {}", index, got.integer, wanted.integer);
    }
  }
  return {};
}

}  // namespace granary::conformance
