// Nodes that would give numbers, but not the ones that their author meant, if they were accepted.
#include <string_view>

#include "compiler/onnx/testing.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::HasSubstr;

constexpr std::string_view kMatrix = "float[1,2] x = {-1, 2}, float[2,2] w = {1, 0, 0, 1}";

TEST(Refusals, AFlagOfAnotherDomainIsZeroOrOne) {
  EXPECT_EQ(Y(21, kMatrix, "y = com.microsoft.FusedMatMul<transB=1>(x, w)"), "f32[1,2] -1 2");
  EXPECT_THAT(Y(21, kMatrix, "y = com.microsoft.FusedMatMul<transB=2>(x, w)"),
              HasSubstr("attribute 'transB' is not supported"));
}

TEST(Refusals, AFusedActivationTakesOnlyItsOwnParameters) {
  EXPECT_THAT(
      Y(21, kMatrix, R"(y = com.microsoft.FusedGemm<activation="Elu", activation_beta=2.0>(x, w))"),
      HasSubstr("'Elu' is supported with 1 parameters, not 0"));
}

TEST(Refusals, ScalesOfBlocksDoNotBroadcast) {
  EXPECT_THAT(Y(21, "uint8[2,2] d = {1, 2, 3, 4}, int64 i = {0}, float[2] s = {1, 2}",
                "y = com.microsoft.GatherBlockQuantized<block_size=2>(d, i, s)"),
              HasSubstr("scales has rank 1 instead of 2"));
}

TEST(Refusals, AScaleThatIsAnInputMustBePositive) {
  EXPECT_THAT(
      Y(21, "float[2] x = {1, 2}", R"(y = Resize(x, "", s))", {"float[1] s", "float[1] s = {0}"}),
      HasSubstr("a scale must be positive"));
}

}  // namespace
}  // namespace granary
