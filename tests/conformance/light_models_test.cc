// ONNX's light models are whole networks whose weights are all equal, so their outputs prove little
// beyond that every layer compiles and runs.
#include <cmath>
#include <functional>
#include <random>

#include "compiler/onnx/file/tensor_file.h"
#include "ir/expr/scalar.h"
#include "support/testing.h"
#include "tests/conformance/onnx_data.h"
#include "tests/conformance/tolerance.h"
#include "tests/support/compile_and_load.h"

namespace granary::conformance {
namespace {

constexpr int kPixels = 3 * 224 * 224;

TensorData Image(const std::function<double(int)>& pixel) {
  std::vector<float> pixels(kPixels);
  for (int i = 0; i < kPixels; ++i) pixels[i] = static_cast<float>(pixel(i));
  return TensorData::Of(DType::kF32, {1, 3, 224, 224}, pixels);
}

class LightModel : public testing::TestWithParam<std::string> {};

TEST_P(LightModel, CompilesAndRuns) {
  const std::string stem = OnnxTestData() / "light" / ("light_" + GetParam());
  LoadedModel model = Ok(CompileAndLoad(Ok(ImportOnnx(stem + ".onnx"))));
  const TensorData expected = Ok(ReadTensorFile(stem + "_output_0.pb"));

  // The input from which ONNX made the expected output.
  const TensorData ramp = Image([](int i) { return static_cast<double>(i) / kPixels; });
  Ok(CheckClose(Ok(model.Run({ramp})).at(0), expected));

  std::mt19937 random(1);
  const TensorData noise = Image([&](int) { return std::generate_canonical<double, 24>(random); });
  const TensorData output = Ok(model.Run({noise})).at(0);
  ASSERT_EQ(output.shape, expected.shape);
  for (int64_t i = 0; i < output.ElementCount(); ++i) {
    ASSERT_TRUE(std::isfinite(ReadScalar(output.dtype, output.bytes.view, i).real())) << i;
  }
}

INSTANTIATE_TEST_SUITE_P(Onnx, LightModel,
                         testing::Values("bvlc_alexnet", "densenet121", "inception_v1",
                                         "inception_v2", "resnet50", "shufflenet", "squeezenet",
                                         "vgg19", "zfnet512"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace granary::conformance
