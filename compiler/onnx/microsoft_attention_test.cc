// ONNX Runtime's attention operators. tests/checks/fuzz_operators compares them with its kernels.
#include <algorithm>
#include <string>
#include <string_view>

#include "compiler/onnx/import.h"
#include "compiler/onnx/testing.h"
#include "support/file.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// All scores are equal, so each query gives the mean of the values that it sees.
constexpr std::string_view kThreeTokens =
    "float[1, 3, 1] zeros = {0, 0, 0}, float[1, 3, 1] v = {1, 2, 6}";

std::string MultiHead(std::string_view attributes, std::string_view mask) {
  return Y(21, With(kThreeTokens, mask),
           Format("y = com.microsoft.MultiHeadAttention<num_heads=1{}>(zeros, zeros, v, , mask)",
                  attributes));
}

TEST(MultiHeadAttention, MasksWithAFiniteNumber) {
  constexpr std::string_view kLowest = ", mask_filter_value=-3.4028235e38";
  for (const std::string_view filter : {std::string_view(), kLowest}) {
    EXPECT_EQ(MultiHead(filter, "int32[1] mask = {2}"), "f32[1,3,1] 1.5 1.5 1.5");
    EXPECT_EQ(MultiHead(filter, "int32[1] mask = {0}"), "f32[1,3,1] 3 3 3");
  }
  // This halves the weight of the last value.
  EXPECT_EQ(MultiHead(", mask_filter_value=-0.6931472", "int32[1, 3] mask = {1, 1, 0}"),
            "f32[1,3,1] 2.4 2.4 2.4");
}

TEST(MultiHeadAttention, LetsAPaddedQuerySeeLaterKeysOnlyIfTheyTieWithTheMaskedOnes) {
  constexpr std::string_view kMask = "int32[1, 3] mask = {0, 1, 1}";
  EXPECT_EQ(MultiHead(", unidirectional=1", kMask), "f32[1,3,1] 1 2 4");
  EXPECT_EQ(MultiHead(", unidirectional=1, mask_filter_value=-3.4028235e38", kMask),
            "f32[1,3,1] 3 2 4");
}

TEST(MultiHeadAttention, RefusesWhatItLacksByName) {
  EXPECT_THAT(MultiHead("", "int32[1, 1, 1, 3] mask = {1, 1, 1}"),
              HasSubstr("a mask of rank 4 is not supported"));
  EXPECT_THAT(MultiHead("", "int32[3] mask = {1, 1, 1}"), HasSubstr("does not suit a batch of 1"));
  EXPECT_THAT(Y(21, With(kThreeTokens, "int32[1, 1, 1] beams = {0}"),
                "y = com.microsoft.MultiHeadAttention<num_heads=1>(v, v, v, , , , , , , beams)"),
              HasSubstr("input 9 ('beams') is not supported"));
  EXPECT_THAT(Y(21, With(kThreeTokens, "float[1, 2, 1] q = {0, 0}"),
                "y = com.microsoft.MultiHeadAttention<num_heads=1, unidirectional=1>(q, v, v)"),
              HasSubstr("unidirectional is not supported with several queries"));
}

TEST(ProjectingAttention, TellsTheFormOfAMaskFromItsLengthAtRunTime) {
  const auto with_mask = [](std::string_view mask, std::string_view attributes = "") {
    return Y(21, With(kThreeTokens, "float[1, 3] w = {0, 0, 1}"),
             Format("y = com.microsoft.Attention<num_heads=1{}>(v, w, , mask)", attributes),
             {"int32[n] mask", std::string(mask)});
  };
  EXPECT_EQ(with_mask("int32[1] mask = {2}"), "f32[1,3,1] 1.5 1.5 1.5");
  EXPECT_EQ(with_mask("int32[2] mask = {3, 1}"), "f32[1,3,1] 4 4 4");
  EXPECT_THAT(with_mask("int32[3] mask = {3, 1, 1}"), HasSubstr("fails: "));
  EXPECT_EQ(with_mask("int32[1] mask = {1}", ", do_rotary=0"), "f32[1,3,1] 1 1 1");
  EXPECT_THAT(with_mask("int32[1] mask = {1}", ", do_rotary=1"),
              HasSubstr("do_rotary=1 is not supported"));
}

// Decodes the value 8 as the third token, with the past `past`.
std::string Decode(std::string_view outputs, std::string_view attributes, std::string_view past,
                   std::string_view lengths = "int32[1] last = {2}, int32 total = {3}") {
  return Y(21, "float[1, 1, 1] q = {0}, float[1, 1, 1] v = {8}",
           Format("{} = com.microsoft.GroupQueryAttention<num_heads=1, kv_num_heads=1{}>"
                  "(q, v, v, past, past, last, total)",
                  outputs, attributes),
           {"float[1, 1, rows, 1] past, int32[1] last, int32 total", With(past, lengths)});
}

constexpr std::string_view kPast = "float[1, 1, 2, 1] past = {1, 3}";
constexpr std::string_view kBuffer = "float[1, 1, 4, 1] past = {1, 3, 99, 99}";

TEST(GroupQueryAttention, GrowsAPastOrFillsABuffer) {
  EXPECT_EQ(Decode("y", "", kPast), "f32[1,1,1] 4");
  EXPECT_EQ(Decode("y", "", kBuffer), "f32[1,1,1] 4");
  EXPECT_EQ(Decode("z, y", "", kPast), "f32[1,1,3,1] 1 3 8");
  EXPECT_EQ(Decode("z, y", "", kBuffer), "f32[1,1,4,1] 1 3 8 0");
}

TEST(GroupQueryAttention, CountsTheQueryInItsWindowAndTheSinkInItsSoftmax) {
  EXPECT_EQ(Decode("y", ", local_window_size=2", kPast), "f32[1,1,1] 5.5");
  EXPECT_EQ(Decode("y", ", smooth_softmax=1", kPast), "f32[1,1,1] 3");
}

TEST(GroupQueryAttention, FailsOnLengthsThatTheCacheCannotHold) {
  for (const char* lengths :
       {"int32[1] last = {3}, int32 total = {3}", "int32[1] last = {-1}, int32 total = {3}",
        "int32[1] last = {3}, int32 total = {4}"}) {
    EXPECT_THAT(Decode("y", "", kPast, lengths), HasSubstr("fails: ")) << lengths;
  }
}

TEST(GroupQueryAttention, TakesTheDefaultsOfFeaturesThatItRefuses) {
  EXPECT_EQ(Decode("y", R"(, qk_output=0, k_quant_type="NONE", qk_norm_epsilon=1e-6)", kPast),
            "f32[1,1,1] 4");
  EXPECT_THAT(Decode("y", ", sliding_window_cache=1", kPast),
              HasSubstr("sliding_window_cache=1 is not supported"));
  EXPECT_THAT(Decode("y", R"(, k_quant_type="PER_TENSOR")", kPast),
              HasSubstr("k_quant_type 'PER_TENSOR' is not supported"));
}

TEST(GroupQueryAttention, ReachesThePrimitiveWithoutAMaskOrRepeatedHeads) {
  const std::filesystem::path path = NewTestFolder() / "model.onnxtxt";
  Ok(WriteFile(path, R"(<ir_version: 10, opset_import: ["" : 21]>
    g (float[b, s, 80] x, float[b, 2, p, 8] past, int32[b] last, int32 total) => (y) {
      y = com.microsoft.GroupQueryAttention<num_heads=6, kv_num_heads=2, local_window_size=4>
          (x, , , past, past, last, total)
    })"));
  const Function function = Ok(ImportOnnx(path)).function;
  const auto node = std::ranges::find(function.nodes, Op::kAttention, &Node::op);
  ASSERT_NE(node, function.nodes.end());
  EXPECT_EQ(node->attributes.groups, 3);
  EXPECT_THAT(node->attributes.window, ElementsAre(3, 0));
  EXPECT_TRUE(node->attributes.is_padded);
  EXPECT_EQ(node->inputs.size(), 6U);  // The factors, the scale, the offset and the length.
}

TEST(RotaryEmbedding, CountsOnFromASinglePosition) {
  const auto from = [](int position) {
    return Y(21,
             Format("float[1, 2, 2] x = {{1, 2, 1, 2}}, int64[1] p = {{{}}}, "
                    "float[3, 1] c = {{1, 0, -1}}, float[3, 1] s = {{0, 1, 0}}",
                    position),
             "y = com.microsoft.RotaryEmbedding(x, p, c, s)");
  };
  EXPECT_EQ(from(1), "f32[1,2,2] -2 1 -1 -2");
  EXPECT_THAT(from(2), HasSubstr("fails: "));
  EXPECT_THAT(from(-1), HasSubstr("fails: "));
}

}  // namespace
}  // namespace granary
