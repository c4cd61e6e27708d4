// Quantised and 16-bit weights give what their definitions say, through the whole compiler.

#include <cmath>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "compiler/lower/evaluate.h"
#include "tests/numerics/models.h"
#include "tests/support/narrow_graph.h"
#include "tools/model_io/compare.h"

namespace granary {
namespace {

using testing::DoubleNear;
using testing::Each;

TEST(NarrowWeights, AgreeWithTheirDefinitions) {
  for (uint32_t seed = 0; seed < 96; ++seed) {
    auto [function, arguments] = MakeNarrowGraph(seed, /*has_views=*/true);
    SCOPED_TRACE(Format("seed {}", seed));
    function.nodes[function.Parameters().front()].origin = "x";
    const TensorData expected = Ok(Evaluate(function, arguments)).front();
    const TensorData actual = Ok(Ok(CompileAndLoad({function, {"y"}})).Run(arguments)).front();
    EXPECT_EQ(MessageOf(Compare(actual, expected, IsFloat(expected.dtype) ? 1e-5 : 0)),
              "(no error)");
  }
}

// Multiplies a row of 32 by two columns of ones.
std::vector<double> SumAtLevel(int accuracy_level, const std::vector<float>& row) {
  const auto path = NewTestFolder() / "model.onnx";
  Ok(WriteTestModel(path, Format(R"(<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
      model (float[1, 32] x) => (float y) <uint8[2, 1, 16] w = {{{}}}, float[2] scale = {{1, 1}}> {{
        y = com.microsoft.MatMulNBits <K = 32, N = 2, block_size = 32, accuracy_level = {}> (x, w, scale)
      }})",
                                 Join(std::vector(32, 0x99), ", "), accuracy_level)));
  return Elements(Ok(Ok(CompileAndLoad(Ok(ImportOnnx(path)))).Run({Floats({1, 32}, row)})).front());
}

TEST(MatMulNBits, QuantisesActivationsOnlyAtAccuracyLevel4) {
  std::vector<float> row(32, 0.75F);
  row[5] = -127;
  for (const int level : {0, 1, 2, 3}) EXPECT_THAT(SumAtLevel(level, row), Each((31 * 0.75) - 127));
  EXPECT_THAT(SumAtLevel(4, row), Each(31 - 127));
}

TEST(MatMulNBits, KeepsZerosAndNanInQuantisedActivations) {
  std::vector<float> row(32);
  EXPECT_THAT(SumAtLevel(4, row), Each(0));
  row[31] = std::nanf("");
  EXPECT_THAT(SumAtLevel(4, row), Each(testing::IsNan()));
}

TEST(Qdq, ATableGivesWhatItsFunctionWould) {
  for (const auto& [name, dtype] : {std::pair("uint8", DType::kU8), {"int8", DType::kI8}}) {
    const ImportedModel silu = ImportText(Format(R"(({0}[n] x) => ({0} y)
        <float step = {{0.05}}, float fine = {{0.004}}, {0} zero = {{100}}, {0} low = {{3}}> {{
          real = DequantizeLinear(x, step, zero)
          gate = Sigmoid(real)
          rounded = QuantizeLinear(gate, fine, low)
          again = DequantizeLinear(rounded, fine, low)
          product = Mul(real, again)
          y = QuantizeLinear(product, step, zero)
        }})",
                                                 name));
    std::vector<uint8_t> bytes(700);
    std::ranges::iota(bytes, 0);
    const std::vector x{TensorData::Of(dtype, {700}, bytes)};
    EXPECT_TRUE(Ok(Ok(CompileAndLoad(silu)).Run(x))[0].bytes.view ==
                Ok(Evaluate(silu.function, x))[0].bytes.view)
        << name;
  }
}

TEST(Qdq, SumsTooLongForI32StayInFloats) {
  const std::vector<double> y =
      RunText(R"((uint8[2, 40000] a, uint8[40000, 2] b) => (float y) <float one = {1}> {
        left = DequantizeLinear(a, one)
        right = DequantizeLinear(b, one)
        y = MatMul(left, right)
      })",
              {TensorData::Of(DType::kU8, {2, 40000}, std::vector<uint8_t>(80000, 255)),
               TensorData::Of(DType::kU8, {40000, 2}, std::vector<uint8_t>(80000, 255))});
  EXPECT_THAT(y, Each(DoubleNear(40000.0 * 255 * 255, 3e4)));
}

}  // namespace
}  // namespace granary
