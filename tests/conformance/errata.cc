#include "tests/conformance/errata.h"

#include <cmath>
#include <utility>

#include "ir/expr/scalar.h"

namespace granary::conformance {
namespace {

std::string ZeroImaginaryParts(TensorData& expected) {
  // The signals are real, so the middle coefficient of each is too. The axes are
  // [1, frequencies, signals, parts].
  const int64_t signals = expected.shape[2];
  const int64_t middle = expected.shape[1] / 2;
  std::string bytes(expected.bytes.view);
  for (int64_t signal = 0; signal < signals; ++signal) {
    const int64_t imaginary = (((middle * signals) + signal) * 2) + 1;
    WriteScalar(expected.dtype, bytes.data(), imaginary, Scalar::Real(0));
  }
  const TensorData exact{expected.dtype, expected.shape, SharedBytes::Own(std::move(bytes))};
  GRANARY_CHECK(!CheckClose(exact, expected));
  expected = exact;
  return "ONNX expects 1.9e-7 for imaginary parts that are exactly 0";
}

// On each axis, the last of a window's five taps lies past the end. ONNX 1.22's case of this name,
// ONNX Runtime and PyTorch do not count that as padding.
std::string LeaveOverhangOutOfMean(TensorData& expected) {
  const int64_t side = expected.shape.back();
  std::string bytes(expected.bytes.view);
  for (int64_t index = 0; index < expected.ElementCount(); ++index) {
    double mean = ReadScalar(expected.dtype, bytes, index).real();
    for (const int64_t position : {index % side, index / side % side, index / side / side}) {
      if (position == side - 1) mean *= 5.0 / 4;
    }
    WriteScalar(expected.dtype, bytes.data(), index, Narrow(expected.dtype, Scalar::Real(mean)));
  }
  expected.bytes = SharedBytes::Own(std::move(bytes));
  return "ONNX counts what ceil_mode adds to a window as padding, unlike its earlier releases";
}

// These cases expand LogSoftmax into log(1 + tiny), yet expect the operator's own accuracy. ONNX's
// reference evaluator gives 0 for them.
std::string AllowForRoundedSum(DType dtype, CaseTolerance& tolerance) {
  GRANARY_CHECK(tolerance.absolute == 0);
  const int digits = dtype == DType::kF16 ? 11 : dtype == DType::kF32 ? 24 : 53;
  tolerance.absolute = std::ldexp(1.0, -digits);
  return "ONNX expects the logarithm of a sum that rounds to 1 not to be 0";
}

}  // namespace

std::optional<std::string> CorrectCase(std::string_view name, TensorData& expected,
                                       CaseTolerance& tolerance) {
  if (name == "test_dft_inverse" || name == "test_dft_inverse_opset19")
    return ZeroImaginaryParts(expected);
  if (name == "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True")
    return LeaveOverhangOutOfMean(expected);
  if (name.starts_with("test_logsoftmax_small_log_probability") && name.contains("_expanded")) {
    return AllowForRoundedSum(expected.dtype, tolerance);
  }
  return std::nullopt;
}

}  // namespace granary::conformance
