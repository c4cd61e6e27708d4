#include "tests/conformance/tolerance.h"

#include <algorithm>
#include <cmath>

#include "ir/expr/scalar.h"

namespace granary::conformance {
namespace {

// ONNX's runner allows this type two units in the last place.
constexpr double kBfloat16Tolerance = 0x1p-6;

bool IsClose(double actual, double expected, CaseTolerance tolerance) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <=
         tolerance.absolute + (tolerance.relative * std::abs(expected));
}

}  // namespace

Status CheckClose(const TensorData& actual, const TensorData& expected, CaseTolerance tolerance) {
  const DType dtype = expected.dtype;
  if (dtype == DType::kBF16) tolerance.relative = std::max(tolerance.relative, kBfloat16Tolerance);
  if (actual.dtype != dtype || actual.shape != expected.shape) {
    return Fail("the tensor is {}[{}], expected {}[{}]", Name(actual.dtype),
                Join(actual.shape, ", "), Name(dtype), Join(expected.shape, ", "));
  }
  for (int64_t index = 0; index < expected.ElementCount(); ++index) {
    const Scalar got = ReadScalar(dtype, actual.bytes.view, index);
    const Scalar wanted = ReadScalar(dtype, expected.bytes.view, index);
    if (IsFloat(dtype) && !IsClose(got.real(), wanted.real(), tolerance)) {
      return Fail("element {} is {}, expected {}", index, got.real(), wanted.real());
    }
    if (!IsFloat(dtype) && got.integer != wanted.integer) {
      return Fail("element {} is {}, expected {}", index, got.integer, wanted.integer);
    }
  }
  return {};
}

}  // namespace granary::conformance
