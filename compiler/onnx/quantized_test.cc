#include <string>
#include <string_view>

#include "compiler/onnx/import.h"
#include "compiler/onnx/testing.h"
#include "support/file.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::HasSubstr;

TEST(Quantized, RoundsTiesToEvenBeforeTheZeroPointAndSaturates) {
  EXPECT_EQ(Y(21, "float[6] x = {1, 3, -1, 5, 1e30, -1e30}, float s = {2}, int8 z = {1}",
              "y = QuantizeLinear(x, s, z)"),
            "i8[6] 1 3 1 3 127 -128");
}

TEST(Quantized, ZerosHaveAScaleOfOne) {
  const std::string_view zeros = "float[2] x = {0, -0.0}";
  EXPECT_EQ(Y(11, zeros, "y, s, z = DynamicQuantizeLinear(x)"), "u8[2] 0 0");
  EXPECT_EQ(Y(11, zeros, "q, y, z = DynamicQuantizeLinear(x)"), "f32[] 1");
  EXPECT_EQ(Y(11, zeros, "q, s, y = DynamicQuantizeLinear(x)"), "u8[] 0");
  EXPECT_EQ(Y(11, "float[0] x = {}", "q, y, z = DynamicQuantizeLinear(x)"), "f32[] 1");
}

TEST(Quantized, TheLastBlockMayBeShort) {
  EXPECT_EQ(Y(21, "int8[1,5] x = {1, 2, 3, 4, 5}, float[1,2] s = {1, 10}, int8[1,2] z = {0, 3}",
              "y = DequantizeLinear<axis=-1, block_size=3>(x, s, z)"),
            "f32[1,5] 1 2 3 10 20");
}

TEST(Quantized, SubtractingTheZeroPointDoesNotWrap) {
  EXPECT_EQ(Y(21, "int8[2] x = {-128, 127}, float[2] s = {1, 2}, int8[2] z = {127, -128}",
              "y = DequantizeLinear<axis=0>(x, s, z)"),
            "f32[2] -255 510");
}

TEST(Quantized, ZeroPointsBelongToRowsOnTheLeftAndColumnsOnTheRight) {
  EXPECT_EQ(Y(21,
              "uint8[2,2] a = {1, 2, 3, 4}, uint8[2] az = {1, 3}, int8[2,2] b = {5, 6, 7, 8}, "
              "int8[2] bz = {0, 10}",
              "y = MatMulInteger(a, b, az, bz)"),
            "i32[2,2] 7 -2 7 -2");
}

TEST(Quantized, SumsAreExactBeyondThePrecisionOfAFloat) {
  EXPECT_EQ(Y(21, "uint8 most = {255}, int64[1] n = {1001}",
              "a = Expand(most, n) y = MatMulInteger(a, a)"),
            "i32[] 65090025");
}

TEST(Quantized, AConvolutionPadsWithItsZeroPointAndScalesEachFilter) {
  EXPECT_EQ(Y(21,
              "uint8[1,1,3] x = {10, 20, 30}, uint8 xz = {10}, int8[2,1,2] w = {1, 2, -3, 4}, "
              "int8[2] wz = {0, 0}, float s = {0.5}, float[2] ws = {1, 0.25}, uint8 yz = {100}, "
              "int32[2] b = {4, -8}",
              "y = QLinearConv<pads=[1, 0]>(x, s, xz, w, ws, wz, s, yz, b)"),
            "u8[1,2,3] 104 124 154 98 108 110");
}

TEST(Quantized, ScalesAndZeroPointsStayWeights) {
  const auto constants = [](double scale, int zero_point) {
    const auto path = NewTestFolder() / "model.onnxtxt";
    Ok(WriteFile(path, Format(R"(<ir_version: 10, opset_import: ["" : 21]>
        g (float[1,1,2] x) => (y) <float s = {{{}}}, uint8 z = {{{}}}, uint8[1,1,1] w = {{3}}> {{
          q = QuantizeLinear(x, s, z)
          c = QLinearConv(q, s, z, w, s, z, s, z)
          m = QLinearMatMul(w, s, z, c, s, z, s, z)
          y = DequantizeLinear(m, s, z)
        }})",
                              scale, zero_point)));
    const ImportedModel model = Ok(ImportOnnx(path));
    std::string text;
    for (const Node& node : model.function.nodes) {
      text += node.op == Op::kConstant ? node.data.bytes.view : Name(node.op);
    }
    return text;
  };
  EXPECT_EQ(constants(1, 0), constants(0.25, 7));
}

TEST(Quantized, RefusesParametersThatDoNotFit) {
  const std::string_view inputs =
      "int8[1,4] x = {1, 2, 3, 4}, float[3] s = {1, 2, 3}, "
      "float one = {1}, uint8 z = {0}";
  EXPECT_THAT(Y(21, inputs, "y = DequantizeLinear(x, s)"), HasSubstr("(DequantizeLinear): "));
  EXPECT_THAT(Y(21, inputs, "y = DequantizeLinear(x, one, z)"),
              HasSubstr("the zero point of i8 cannot be u8"));
  EXPECT_THAT(Y(21, inputs, "y = MatMulInteger(s, s)"), HasSubstr("only an 8-bit integer"));
}

}  // namespace
}  // namespace granary
