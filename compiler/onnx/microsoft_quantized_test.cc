// Examples of ONNX Runtime's quantised operators. tests/checks/fuzz_operators has random ones.
#include <string>
#include <string_view>

#include "compiler/onnx/testing.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::HasSubstr;

// The rows of `a` pick out the weights at depths 0, 1 and 4. The two blocks hold the codes 1, 2, 3,
// 4 and 15, and then padding.
constexpr std::string_view kNibbles =
    "float[3,5] a = {1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1}, "
    "uint8[1,2,2] b = {33, 67, 255, 255}, float[1,2] s = {2, -0.5}";

std::string NBits(std::string_view more, std::string_view inputs,
                  std::string_view attributes = "") {
  return Y(
      21, With(kNibbles, more),
      Format("y = com.microsoft.MatMulNBits<N=1, K=5, block_size=4{}>({})", attributes, inputs));
}

TEST(MatMulNBits, CodesStartInTheLowBitsAndCentreOnTheirMiddle) {
  EXPECT_EQ(NBits("float[1] c = {100}", R"(a, b, s, "", "", c)", ", accuracy_level=4"),
            "f32[3,1] 86 88 96.5");
  EXPECT_EQ(Y(21, "float[4] a = {1000, 100, 10, 1}, uint8[1,1,1] b = {27}, float[1] s = {1}",
              "y = com.microsoft.MatMulNBits<N=1, K=4, block_size=4, bits=2>(a, b, s)"),
            "f32[1] 988");
}

TEST(MatMulNBits, OnlyByteZeroPointsArePacked) {
  EXPECT_EQ(NBits("uint8[1,1] z = {81}", "a, b, s, z"), "f32[3,1] 0 2 -5");
  EXPECT_EQ(NBits("float[2] z = {0.5, 5}", "a, b, s, z"), "f32[3,1] 1 3 -5");
}

TEST(MatMulNBits, GroupsChooseEachCodesBlock) {
  const std::string_view inputs = "a, b, s, z, g";
  EXPECT_EQ(NBits("uint8[1,1] z = {81}, int32[5] g = {1, 0, 0, 0, 0}", inputs), "f32[3,1] 2 2 28");
  EXPECT_THAT(NBits("uint8[1,1] z = {81}, int32[5] g = {2, 0, 0, 0, 0}", inputs),
              HasSubstr("out of range"));
}

TEST(MatMulNBits, EmptyWeightsLeaveTheBias) {
  EXPECT_EQ(NBits("uint8[0,2,2] none = {}, float[1] c = {7}", R"(a, none, s, "", "", c)"),
            "f32[3,1] 7 7 7");
}

TEST(MatMulNBits, RefusesWhatDoesNotFit) {
  const std::string_view odd = "float[3] f = {1, 2, 3}, uint8[1,1,3] u = {1, 2, 3}";
  EXPECT_THAT(NBits(odd, "a, u, s"), HasSubstr("MatMulNBits): B: "));
  EXPECT_THAT(NBits(odd, "a, b, f"), HasSubstr("MatMulNBits): scales: "));
  EXPECT_THAT(NBits(odd, "a, b, s, f"), HasSubstr("MatMulNBits): zero_points: "));
  EXPECT_THAT(NBits(odd, "a, b, s", ", bits=3"), HasSubstr("bits=3 is not supported"));
  EXPECT_THAT(NBits(odd, "a, b, s", ", weight_prepacked=1"),
              HasSubstr("weight_prepacked=1 is not supported"));
}

TEST(MatMulBnb4, CodesStartInTheHighBitsAndBlocksCrossRows) {
  const auto product = [](int type) {
    return Y(21, "float[3] a = {100, 10, 1}, uint8[3] b = {48, 247, 5}, float[2] s = {1, 2}",
             Format("y = com.microsoft.MatMulBnb4<N=2, K=3, block_size=4, quant_type={}>(a, b, s)",
                    type));
  };
  EXPECT_EQ(product(0), "f32[2] 99.75 26");
  EXPECT_EQ(product(1), "f32[2] -48.49 -20.37");
  EXPECT_THAT(product(2), HasSubstr("quant_type=2 is not supported"));
}

TEST(MatMulBnb4, MayLeaveItsWeightsUntransposed) {
  EXPECT_EQ(
      Y(21, "float[2] a = {1, 10}, uint8[3] b = {48, 247, 5}, float[2] s = {1, 2}",
        "y = com.microsoft.MatMulBnb4<N=2, K=3, block_size=4, quant_type=0, transB=0>(a, b, s)"),
      "f32[3] 3.5 0 9.75");
}

TEST(GatherBlockQuantized, AnIndexOutOfRangeGivesZeros) {
  EXPECT_EQ(Y(21, "uint8[2,1] t = {169, 15}, float[2,1] s = {1, 2}, int32[4] i = {0, -1, 2, -3}",
              "y = com.microsoft.GatherBlockQuantized(t, i, s)"),
            "f32[4,2] 1 2 14 -16 0 0 0 0");
}

TEST(QMoE, NormalisesItsRoutingWeightsOnlyIfAsked) {
  const auto mixed = [](std::string_view attributes) {
    return Y(21,
             "float[1,1] x = {1}, float[1,2] r = {0, 0}, uint8[2,1,1] w = {130, 130}, float[2,1] s "
             "= {1, 1}",
             Format(R"(y = com.microsoft.QMoE<expert_weight_bits=8{}>(x, r, w, s, "", w, s))",
                    attributes));
  };
  EXPECT_EQ(mixed(""), "f32[1,1] 2");
  EXPECT_EQ(mixed(", normalize_routing_weights=1"), "f32[1,1] 4");
  EXPECT_THAT(mixed(", weights_prepacked=1"), HasSubstr("weights_prepacked is not supported"));
  EXPECT_THAT(mixed(R"(, quant_type="fp4")"), HasSubstr("quant_type"));
}

constexpr std::string_view kBytes =
    "uint8[1,2] a = {10, 250}, uint8[2,1] b = {3, 7}, float one = {1}, float half = {0.5}, "
    "uint8 ten = {10}, uint8 zero = {0}";

TEST(QLinear, OperandsBroadcastAndResultsSaturate) {
  EXPECT_EQ(Y(21, kBytes, R"(y = com.microsoft.QLinearAdd(a, one, ten, b, half, "", one, ten))"),
            "u8[2,2] 12 252 14 254");
  EXPECT_EQ(Y(21, kBytes, R"(y = com.microsoft.QLinearMul(a, one, "", b, one, "", one))"),
            "u8[2,2] 30 255 70 255");
}

TEST(QLinear, AGemmWithoutAnOutputScaleGivesFloats) {
  const std::string inputs = With(kBytes, "int32[1] c = {20}");
  const std::string_view gemm = "y = com.microsoft.QGemm(a, half, ten, b, half, zero, c";
  EXPECT_EQ(Y(21, inputs, Format("{})", gemm)), "f32[1,1] 425");
  EXPECT_EQ(Y(21, inputs, Format("{}, one, ten)", gemm)), "u8[1,1] 255");
}

TEST(QLinear, RefusesMissingAndMisshapenParameters) {
  EXPECT_THAT(Y(21, kBytes, "y = com.microsoft.QLinearSigmoid(a, one, ten)"),
              HasSubstr("input 3 is missing"));
  EXPECT_THAT(Y(21, kBytes, "y = com.microsoft.QLinearSigmoid(a, one, b, one)"),
              HasSubstr("must have one element"));
  EXPECT_THAT(Y(21, kBytes, "y = com.microsoft.QLinearConcat<axis=0>(one, ten, a, one, ten, a)"),
              HasSubstr("each tensor needs a scale and a zero point"));
}

TEST(DynamicQuantizeMatMul, RoundsItsInputTo256Levels) {
  EXPECT_EQ(Y(21, "float[2] a = {255, 1.4}, int8[2,1] b = {0, 10}, float s = {0.5}",
              "y = com.microsoft.DynamicQuantizeMatMul(a, b, s)"),
            "f32[1] 5");
}

}  // namespace
}  // namespace granary
