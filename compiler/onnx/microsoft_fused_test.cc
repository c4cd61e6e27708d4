// ONNX Runtime's norms, fused products and experts. tests/checks/fuzz_operators compares them with
// its kernels.
#include <string>
#include <string_view>

#include "compiler/onnx/testing.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::HasSubstr;

TEST(FusedNorms, HaveTheirOwnDefaultEpsilons) {
  constexpr std::string_view kSmall =
      "float[1, 2] x = {1e-3, -1e-3}, float[1, 2] zeros = {0, 0}, float[2] ones = {1, 1}";
  EXPECT_EQ(Y(21, kSmall, "y = SimplifiedLayerNormalization(x, ones)"), "f32[1,2] 0.3015 -0.3015");
  EXPECT_EQ(Y(11, kSmall, "y = LayerNormalization(x, ones)"), "f32[1,2] 0.3015 -0.3015");
  EXPECT_EQ(Y(21, kSmall, "y = com.microsoft.SkipSimplifiedLayerNormalization(x, zeros, ones)"),
            "f32[1,2] 1 -1");
}

TEST(FusedNorms, GiveTheNextResidualAsTheirFourthOutput) {
  constexpr std::string_view kInputs = "float[1, 2] x = {1, 2}, float[2] b = {10, 20}";
  EXPECT_EQ(Y(21, kInputs, "z, , , y = com.microsoft.SkipSimplifiedLayerNormalization(x, x, b, b)"),
            "f32[1,2] 12 24");
  EXPECT_EQ(Y(21, kInputs, "z, , , y = com.microsoft.SkipLayerNormalization(x, x, b, b)"),
            "f32[1,2] 2 4");
}

TEST(EmbedLayerNormalization, FailsOnATokenOutsideItsTable) {
  const auto embed = [](int token) {
    return Y(21, "float[2, 2] table = {0, 1, 5, 2}, float[2] ones = {1, 1}",
             "y = com.microsoft.EmbedLayerNormalization(ids, , table, table, , ones, ones)",
             {"int32[1, 1] ids", Format("int32[1, 1] ids = {{{}}}", token)});
  };
  EXPECT_EQ(embed(1), "f32[1,1,2] 2 0");
  EXPECT_THAT(embed(2), HasSubstr("fails: "));
  EXPECT_THAT(embed(-1), HasSubstr("fails: "));
}

TEST(FusedConv, AddsItsResidualBeforeTheActivation) {
  const auto fused = [](std::string_view attributes) {
    return Y(21, "float[1, 1, 2] x = {-1, 2}, float[1, 1, 1] w = {1}, float[1, 1, 2] z = {3, -3}",
             Format("y = com.microsoft.FusedConv<{}>(x, w, , z)", attributes));
  };
  EXPECT_EQ(fused(R"(activation="Relu")"), "f32[1,1,2] 2 0");
  EXPECT_THAT(fused(R"(activation="Mish")"), HasSubstr("activation 'Mish' is not supported"));
  EXPECT_THAT(fused(R"(activation="Clip", activation_params=[0.0])"),
              HasSubstr("supported with 2 parameters, not 1"));
}

TEST(MixtureOfExperts, RoutesEachTokenToItsLikeliestExpert) {
  const auto mix = [](std::string_view attributes) {
    return Y(21,
             "float[3, 1] x = {1, 2, 3}, float[3, 2] logits = {1, 0, 0, 1, 0, 0}, "
             "float[2, 1, 1] w = {1, 10}",
             Format("y = com.microsoft.MoE<{}>(x, logits, w, , w)", attributes));
  };
  EXPECT_EQ(mix("normalize_routing_weights=1"), "f32[3,1] 1 200 300");
  EXPECT_THAT(mix("k=3"), HasSubstr("k=3 is out of range"));
  EXPECT_THAT(mix("use_sparse_mixer=1"), HasSubstr("use_sparse_mixer=1 is not supported"));
}

}  // namespace
}  // namespace granary
