#include <string>
#include <string_view>

#include "compiler/onnx/testing.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::HasSubstr;

// All scores are equal, so each query gives the mean of the values that it sees.
constexpr std::string_view kTwoQueries =
    "float[1, 1, 2, 1] q = {0, 0}, float[1, 1, 4, 1] k = {0, 0, 0, 0}, "
    "float[1, 1, 4, 1] v = {1, 2, 4, 8}";

std::string Attend(std::string_view attributes, std::string_view inputs = "",
                   std::string_view initializers = "float unused = {0}") {
  return Y(25, With(kTwoQueries, initializers),
           Format("y = Attention<{}>(q, k, v{})", attributes, inputs));
}

TEST(Attention, PlacesTheQueriesFirstWithoutACache) {
  EXPECT_EQ(Attend("is_causal=1"), "f32[1,1,2,1] 1 1.5");
  EXPECT_EQ(Attend("left_window_size=0, right_window_size=1"), "f32[1,1,2,1] 1.5 3");
}

TEST(Attention, PlacesTheQueriesLastAmongTheValidKeys) {
  const auto with_length = [](int length) {
    return Attend("is_causal=1", ", , , , n", Format("int64[1] n = {{{}}}", length));
  };
  EXPECT_EQ(with_length(3), "f32[1,1,2,1] 1.5 2.333");
  EXPECT_EQ(with_length(1), "f32[1,1,2,1] 0 1");
}

TEST(Attention, PlacesTheQueriesAfterThePast) {
  EXPECT_EQ(
      Attend("is_causal=1, left_window_size=1", ", , past, past", "float[1, 1, 1, 1] past = {5}"),
      "f32[1,1,2,1] 3 1.5");
}

TEST(Attention, GivesZerosForAQueryThatSeesNoKey) {
  EXPECT_EQ(Attend("is_causal=0", ", mask", "bool[2, 3] mask = {0, 0, 0, 1, 0, 1}"),
            "f32[1,1,2,1] 0 2.5");
}

TEST(Attention, IgnoresWhatLiesBeyondTheValidLengthButNoOtherNan) {
  const auto with_length = [](int length) {
    return Y(24,
             Format("float[1, 1, 1, 1] q = {{0}}, float[1, 1, 2, 1] x = {{9, -1}}, "
                    "int64[1] n = {{{}}}",
                    length),
             "k = Sqrt(x) y = Attention(q, k, k, , , , n)");
  };
  EXPECT_EQ(with_length(1), "f32[1,1,1,1] 3");
  EXPECT_THAT(with_length(2), HasSubstr("nan"));
}

TEST(Attention, SharesEachHeadOfKeysAmongNeighbouringQueries) {
  constexpr std::string_view kNode = "y = Attention<q_num_heads=4, kv_num_heads=2>(q, v, v)";
  EXPECT_EQ(Y(23, "float[1, 1, 4] q = {0, 0, 0, 0}, float[1, 1, 2] v = {1, 2}", kNode),
            "f32[1,1,4] 1 1 2 2");
  EXPECT_EQ(Y(23, "float[1, 4, 1, 1] q = {0, 0, 0, 0}", "y = Attention(q, v, v)",
              {"float[1, h, 1, 1] v", "float[1, 2, 1, 1] v = {1, 2}"}),
            "f32[1,4,1,1] 1 1 2 2");
}

TEST(Attention, RefusesWhatTheStandardForbids) {
  EXPECT_THAT(Attend("is_causal=1", ", , k"), HasSubstr("must come together"));
  EXPECT_THAT(Attend("is_causal=1", ", , k, v, n", "int64[1] n = {1}"), HasSubstr("cannot come"));
  EXPECT_THAT(Attend("left_window_size=-2"), HasSubstr("at least -1"));
  EXPECT_THAT(Attend("is_causal=0", ", mask", "bool[5] mask = {1, 1, 1, 1, 1}"),
              HasSubstr("longer than the keys"));
}

}  // namespace
}  // namespace granary
