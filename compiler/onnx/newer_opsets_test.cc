// The changes of opsets 28 and 29, on what ONNX's own cases leave out: symbolic extents, extreme
// values, and the meaning that an operator keeps in older opsets.
#include <string>
#include <string_view>

#include "compiler/onnx/testing.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

TEST(NewerOpsets, AnOlderOpsetKeepsItsMeaning) {
  EXPECT_EQ(Y(28, "int64 n = {2}", "y = HammingWindow(n)"), "f32[2] 0.08696 1");
  EXPECT_EQ(Y(29, "int64 n = {2}", "y = HammingWindow(n)"), "f32[2] 0.08 1");
  constexpr std::string_view kInputs = "float[1,2,2] x = {1, 2, 3, 4}, float[2,1] w = {1, 10}";
  EXPECT_EQ(Y(29, kInputs, "y = Gemm<transA=1>(x, w)"), "f32[1,2,1] 31 42");
  EXPECT_THAT(Y(28, kInputs, "y = Gemm(x, w)"), HasSubstr("rank 3 instead of 2"));
  EXPECT_THAT(Y(27, kInputs, "y = Mod(x, w)"), HasSubstr("before opset 28"));
  EXPECT_THAT(Y(28, kInputs, "y = Log1p(x)"), HasSubstr("supported from opset 29"));
  EXPECT_THAT(Y(28, kInputs, "y = MeanVarianceNormalization<axes=[0], epsilon=1.0>(x)"),
              HasSubstr("attribute 'epsilon'"));
}

TEST(NewerOpsets, AFloatModulusHasTheSignOfItsDivisor) {
  EXPECT_EQ(
      Y(28, "float[5] a = {5, -5, 4, -4, 1}, float[5] b = {-3, 3, -2, 2, 0}", "y = Mod(a, b)"),
      "f32[5] -1 1 -0 0 nan");
}

TEST(NewerOpsets, LogCumSumExpNeitherOverflowsNorUnderflows) {
  EXPECT_EQ(Y(29, "", "y = LogCumSumExp(x)", {"float[n] x", "float[4] x = {-500, -500, 500, 500}"}),
            "f32[4] -500 -499.3 500 500.7");
}

TEST(NewerOpsets, AScatteredMeanOfIntegersRoundsDownAndNeverOverflows) {
  const RunTimeInputs updates = {
      "int64[n] i, int64[n] u",
      "int64[3] i = {0, -1, 2}, int64[3] u = {9223372036854775805, -2, 0}"};
  EXPECT_EQ(Y(29, "int64[3] x = {9223372036854775807, 7, 1}",
              R"(y = ScatterElements<reduction="mean">(x, i, u))", updates),
            "i64[3] 9223372036854775806 7 -1");
}

TEST(NewerOpsets, GroupedMatMulChecksItsGroups) {
  constexpr std::string_view kWeights =
      "float[2,2,1] w = {1, 10, 100, 1000}, float[2,1] b = {0.5, 0}";
  const auto with_groups = [&](std::string_view groups) {
    return Y(29, kWeights, "y = GroupedMatMul(x, w, g, b)",
             {"float[m,2] x, int32[m,s] g",
              Format("float[1,2] x = {{1, 2}}, int32[1,2] g = {{{}}}", groups)});
  };
  EXPECT_EQ(with_groups("1, 0"), "f32[1,2,1] 2100 21.5");
  EXPECT_THAT(with_groups("-1, 0"), StartsWith("fails: "));
}

TEST(NewerOpsets, AGatedUnitDoesNotBroadcast) {
  EXPECT_THAT(Y(29, "float[2] a = {1, 2}, float[1] b = {3}", "y = SwiGLU(a, b)"),
              HasSubstr("shape [1] should be [2]"));
}

TEST(NewerOpsets, ACausalConvolutionTakesAnyLength) {
  constexpr std::string_view kLayer = "float[1,1,2] w = {10, 1}, float[1,1,2] past = {7, 8}";
  const auto run = [&](std::string_view outputs, std::string x) {
    return Y(29, kLayer, Format(R"({} = CausalConvWithState<dilation=2>(x, w, "", past))", outputs),
             {"float[b,1,n] x", std::move(x)});
  };
  EXPECT_EQ(run("y, s", "float[1,1,3] x = {1, 2, 3}"), "f32[1,1,3] 71 82 13");
  EXPECT_EQ(run("o, y", "float[1,1,1] x = {1}"), "f32[1,1,2] 8 1");
  EXPECT_EQ(run("o, y", "float[1,1,0] x = {}"), "f32[1,1,2] 7 8");
}

TEST(NewerOpsets, LinearAttentionTakesAnyBatchAndLength) {
  const RunTimeInputs tokens = {
      "float[b,t,1] q, float[b,t,1] k, float[b,t,2] v, float[b,t,1] r",
      "float[1,2,1] q = {1, 2}, float[1,2,1] k = {1, 1}, float[1,2,2] v = {4, 8, 6, 0}, "
      "float[1,2,1] r = {0.5, 0.25}"};
  const auto run = [&](std::string_view rule) {
    return Y(29, "",
             Format(R"(y, s = LinearAttention<q_num_heads=1, kv_num_heads=1, v_num_heads=2,
                           update_rule="{}">(q, k, v, "", "", r))",
                    rule),
             tokens);
  };
  EXPECT_EQ(run("delta"), "f32[1,2,2] 2 4 6 6");
  EXPECT_THAT(run("gated_delta"), HasSubstr("input 4 is missing"));
  EXPECT_THAT(run("linear"), HasSubstr("input 5"));
}

TEST(NewerOpsets, AScanOfAnAxisThatIsKnownToBeEmptyKeepsItsState) {
  EXPECT_EQ(Y(29, "float[1] s = {5}, float[0,1] x = {}",
              "y = Scan<num_scan_inputs=1, body=b (a, e) => (n) { n = Add(a, e) }>(s, x)"),
            "f32[1] 5");
}

TEST(NewerOpsets, BatchNormalizationTrainsOnAVectorAsOneChannel) {
  EXPECT_EQ(
      Y(29, "float[1] one = {1}, float[1] zero = {0}",
        "o, m, y = BatchNormalization<training_mode=1, momentum=0.5>(x, one, zero, zero, one)",
        {"float[n] x", "float[2] x = {1, 7}"}),
      "f32[1] 5");
}

}  // namespace
}  // namespace granary
