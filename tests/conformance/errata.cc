#include "tests/conformance/errata.h"

#include <utility>

#include "ir/expr/scalar.h"
#include "tests/conformance/tolerance.h"

namespace granary::conformance {

std::optional<std::string> CorrectExpectedOutput(std::string_view name, TensorData& expected) {
  if (name != "test_dft_inverse" && name != "test_dft_inverse_opset19") return std::nullopt;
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

}  // namespace granary::conformance
