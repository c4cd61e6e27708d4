#include <complex>
#include <numbers>
#include <random>
#include <string_view>
#include <vector>

#include "compiler/lower/evaluate.h"
#include "compiler/onnx/import.h"
#include "compiler/onnx/testing.h"
#include "ir/expr/scalar.h"
#include "support/file.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::HasSubstr;
using Complex = std::complex<double>;

TEST(Signal, ATransformOfAnyLengthIsTheSumThatDefinesIt) {
  const auto path = NewTestFolder() / "model.onnxtxt";
  Ok(WriteFile(path, R"(<ir_version: 10, opset_import: ["" : 20]>
                        g (double[1, n, 2] x) => (y) { y = DFT(x) })"));
  std::mt19937 random(1);
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (const int64_t length : {1, 6, 67, 96, 128, 134}) {  // Short, prime, split and binary.
    std::vector<Complex> x(length);
    for (Complex& sample : x) sample = {uniform(random), uniform(random)};
    const Function function = Ok(ImportOnnx(path, {{"n", length}})).function;
    const TensorData y =
        Ok(Evaluate(function, {{TensorData::Of(DType::kF64, {1, length, 2}, x)}})).at(0);
    const auto part = [&](int64_t i) { return ReadScalar(y.dtype, y.bytes.view, i).real(); };
    for (int64_t k = 0; k < length; ++k) {
      const double step =
          -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(length);
      Complex sum;
      for (int n = 0; n < length; ++n) sum += x[n] * std::polar(1.0, step * n);
      ASSERT_LT(std::abs(Complex(part(2 * k), part((2 * k) + 1)) - sum), 1e-10) << length;
    }
  }
}

TEST(Signal, ALengthCutsTheSignalOrFillsItWithZeros) {
  const std::string_view inputs = "float[1,3,1] x = {1, 2, 3}, int64 one = {1}, int64 five = {5}";
  EXPECT_EQ(Y(20, inputs, "s = DFT(x, one) y = DFT<inverse=1, onesided=1>(s, one)"),
            "f32[1,1,1] 1");
  EXPECT_EQ(Y(20, inputs, "y = DFT<onesided=1>(x, five)"),
            "f32[1,3,2] 6 0 -0.809 -3.665 0.309 1.678");
}

TEST(Signal, ASymbolicLengthGivesWhatAStaticOneDoes) {
  for (const std::string signal : {"float[1,1,1] x = {3}", "float[1,3,1] x = {1, 2, 4}",
                                   "float[1,9,1] x = {1, 2, 4, 3, 9, 7, 2, 8, 6}"}) {
    for (const char* node : {"t = DFT(x)", "t = DFT<onesided=1>(x)", "t = DFT<inverse=1>(x)"}) {
      // The sum hides the rounding errors of a coefficient that is 0.
      const std::string nodes = std::string(node) + " y = Add(t, one)";
      EXPECT_EQ(Y(20, "float one = {1}", nodes, {"float[1,n,1] x", signal}),
                Y(20, With(signal, "float one = {1}"), nodes));
    }
  }
}

TEST(Signal, AOneSidedTransformOfAnOddLengthIsUndone) {
  EXPECT_EQ(Y(20, "float[1,5,1] x = {1, 2, 3, 5, 8}, int64 n = {5}",
              "s = DFT<onesided=1>(x) y = DFT<inverse=1, onesided=1>(s, n)"),
            "f32[1,5,1] 1 2 3 5 8");
}

TEST(Signal, FramesThatDoNotFitAreDropped) {
  EXPECT_EQ(Y(17, "float[1,6,1] x = {1, 2, 3, 4, 5, 6}, int64 step = {3}, float[2] w = {10, 0}",
              "y = STFT(x, step, w)"),
            "f32[1,2,2,2] 10 0 10 0 40 0 40 0");
}

TEST(Signal, MelBandsAreTriangles) {
  EXPECT_EQ(Y(17,
              "int64 bands = {2}, int64 n = {16}, int64 rate = {8000}, float low = {100}, "
              "float high = {4000}",
              "y = MelWeightMatrix(bands, n, rate, low, high)"),
            "f32[9,2] 0 0 1 0 0 1 0 0.5 0 0 0 0 0 0 0 0 0 0");
}

TEST(Signal, RefusesWhatItCannotTransform) {
  const std::string_view inputs =
      "float[1,1,2] x = {1, 2}, int64 huge = {2147483659}, int64 two = {2}";
  EXPECT_THAT(Y(20, inputs, "y = DFT(x, huge)"), HasSubstr("the length"));
  EXPECT_THAT(Y(20, inputs, "y = DFT<onesided=1>(x)"), HasSubstr("needs a real signal"));
  EXPECT_THAT(Y(20, inputs, R"(y = DFT(x, "", two))"), HasSubstr("parts of a complex number"));
  EXPECT_THAT(Y(20, inputs, R"(y = STFT(x, two, "", two))"), HasSubstr("must hold a frame"));
}

}  // namespace
}  // namespace granary
