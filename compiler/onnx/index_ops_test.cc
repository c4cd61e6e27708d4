// Tests the operators that compute indices, on what ONNX's own cases do not cover: symbolic and
// zero extents, faults and refusals.
#include <algorithm>
#include <cstdint>
#include <map>
#include <random>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/onnx/testing.h"
#include "support/format.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

struct Input {
  std::string type;
  std::string name;
  std::vector<int64_t> shape;
  std::string elements;
  bool has_fixed_shape = false;
};

std::string Declare(const Input& input, bool is_symbolic) {
  std::vector<std::string> extents;
  for (const int64_t extent : input.shape) {
    extents.push_back(is_symbolic && !input.has_fixed_shape ? "?" : Format("{}", extent));
  }
  if (extents.empty()) return Format("{} {}", input.type, input.name);
  return Format("{}[{}] {}", input.type, Join(extents, ","), input.name);
}

std::string Outcome(int opset, const std::vector<Input>& inputs, std::string_view nodes,
                    bool is_symbolic) {
  std::vector<std::string> declared;
  std::vector<std::string> values;
  for (const Input& input : inputs) {
    declared.push_back(Declare(input, is_symbolic));
    values.push_back(Format("{} = {{{}}}", Declare(input, false), input.elements));
  }
  return Y(opset, "", nodes, {Join(declared, ", "), Join(values, ", ")});
}

// Returns what Y gives with symbolic extents. With static ones it must give the same, or also fail.
std::string AtAnySize(int opset, const std::vector<Input>& inputs, std::string_view nodes) {
  const auto value = [](const std::string& text) { return text.contains(": ") ? "none" : text; };
  std::string outcome = Outcome(opset, inputs, nodes, true);
  const std::string fixed = Outcome(opset, inputs, nodes, false);
  EXPECT_EQ(value(fixed), value(outcome)) << fixed << "\n" << outcome;
  return outcome;
}

Input Floats(std::string name, std::vector<int64_t> shape, std::string elements) {
  return {"float", std::move(name), std::move(shape), std::move(elements)};
}
Input Longs(std::string name, std::vector<int64_t> shape, std::string elements) {
  return {"int64", std::move(name), std::move(shape), std::move(elements)};
}
Input Fixed(Input input) {
  input.has_fixed_shape = true;
  return input;
}

const auto kFails = StartsWith("fails: ");
auto IsRefused(const std::string& cause) {
  return AllOf(StartsWith("refused: "), HasSubstr(cause));
}

const Input kMatrix = Floats("x", {2, 3}, "1, 2, 3, 4, 5, 6");
const Input kImage = Floats("x", {1, 1, 2, 2}, "1, 2, 3, 4");

TEST(Scatter, AnIndexCannotReachIntoTheNextRow) {
  const auto at = [](const std::string& index) {
    return AtAnySize(18, {kMatrix, Longs("i", {1, 1}, index), Floats("u", {1, 1}, "9")},
                     "y = ScatterElements<axis=1>(x, i, u)");
  };
  EXPECT_EQ(at("-1"), "f32[2,3] 1 2 9 4 5 6");
  EXPECT_THAT(at("3"), kFails);
  EXPECT_THAT(at("-4"), kFails);
  const auto at_pair = [](const std::string& index) {
    return AtAnySize(18, {kMatrix, Fixed(Longs("i", {1, 2}, index)), Floats("u", {1}, "9")},
                     "y = ScatterND(x, i, u)");
  };
  EXPECT_EQ(at_pair("-1, -3"), "f32[2,3] 1 2 3 9 5 6");
  EXPECT_THAT(at_pair("0, 3"), kFails);
  EXPECT_THAT(at_pair("4611686018427387904, 0"), kFails);
}

TEST(Scatter, ReductionsComeWithTheirOpsets) {
  const std::vector inputs = {Floats("x", {2}, "1, 2"), Longs("i", {2}, "1, 1"),
                              Floats("u", {2}, "3, 5")};
  EXPECT_EQ(AtAnySize(9, inputs, "y = Scatter(x, i, u)"), "f32[2] 1 5");
  EXPECT_EQ(AtAnySize(16, inputs, R"(y = ScatterElements<reduction="mul">(x, i, u))"),
            "f32[2] 1 30");
  EXPECT_THAT(AtAnySize(16, inputs, R"(y = ScatterElements<reduction="max">(x, i, u))"),
              IsRefused("max"));
  EXPECT_THAT(AtAnySize(13, inputs, R"(y = ScatterElements<reduction="add">(x, i, u))"),
              IsRefused("reduction"));
}

TEST(Scatter, UpdatesMayBeEmptyButMustFit) {
  const std::string_view node = "y = ScatterElements(x, i, u)";
  EXPECT_EQ(AtAnySize(18, {kMatrix, Longs("i", {0, 3}, ""), Floats("u", {0, 3}, "")}, node),
            "f32[2,3] 1 2 3 4 5 6");
  EXPECT_THAT(
      AtAnySize(18, {kMatrix, Longs("i", {1, 2}, "0, 0"), Floats("u", {2, 1}, "0, 0")}, node),
      kFails);
  EXPECT_THAT(
      AtAnySize(18, {Floats("x", {0}, ""), Longs("i", {1}, "0"), Floats("u", {1}, "0")}, node),
      kFails);
}

TEST(Scatter, OnlyACircularCacheWrapsAround) {
  const std::vector inputs = {kMatrix, Floats("u", {2, 2}, "7, 8, 9, 10"), Longs("i", {2}, "2, 0")};
  EXPECT_EQ(AtAnySize(24, inputs, R"(y = TensorScatter<axis=1, mode="circular">(x, u, i))"),
            "f32[2,3] 8 2 7 9 10 6");
  EXPECT_THAT(AtAnySize(24, inputs, "y = TensorScatter<axis=1>(x, u, i)"), kFails);
}

TEST(Scatter, MaxUnpoolChecksItsIndicesAndShape) {
  const auto unpool = [](const std::string& indices, std::string_view shape) {
    return AtAnySize(22, {Floats("x", {1, 1, 2}, "5, 6"), Longs("i", {1, 1, 2}, indices)},
                     Format("s = Constant<value_ints=[{}]>() "
                            "y = MaxUnpool<kernel_shape=[2], strides=[2]>(x, i, s)",
                            shape));
  };
  EXPECT_EQ(unpool("1, 2", "1, 1, 4"), "f32[1,1,4] 0 5 6 0");
  EXPECT_THAT(unpool("-1, 2", "1, 1, 4"), kFails);
  EXPECT_THAT(unpool("1, 2", "1, 1, 5"), kFails);
}

TEST(Selection, NonZeroMayFindNothing) {
  const std::string_view node = "y = NonZero(x)";
  EXPECT_EQ(AtAnySize(13, {Floats("x", {2, 2}, "0, nan, -1, -0.0")}, node), "i64[2,2] 0 1 1 0");
  EXPECT_EQ(AtAnySize(13, {Floats("x", {2}, "0, 0")}, node), "i64[1,0]");
  EXPECT_EQ(AtAnySize(13, {Floats("x", {2, 0}, "")}, node), "i64[2,0]");
  EXPECT_EQ(AtAnySize(13, {Floats("x", {}, "3")}, node), "i64[0,1]");
}

TEST(Selection, CompressFailsOnlyForATrueBeyondTheAxis) {
  const std::string_view node = "y = Compress<axis=0>(x, c)";
  EXPECT_EQ(AtAnySize(11, {kMatrix, {"bool", "c", {3}, "0, 1, 0"}}, node), "f32[1,3] 4 5 6");
  EXPECT_EQ(AtAnySize(11, {kMatrix, {"bool", "c", {1}, "0"}}, node), "f32[0,3]");
  EXPECT_THAT(AtAnySize(11, {kMatrix, {"bool", "c", {3}, "0, 0, 1"}}, node), kFails);
}

TEST(Selection, OneHotCountsFromTheEndSinceOpset11) {
  const std::vector inputs = {Longs("i", {2}, "-1, 2"), Longs("d", {}, "2"),
                              Floats("v", {2}, "0, 7")};
  EXPECT_EQ(AtAnySize(9, inputs, "y = OneHot(i, d, v)"), "f32[2,2] 0 0 0 0");
  EXPECT_EQ(AtAnySize(11, inputs, "y = OneHot(i, d, v)"), "f32[2,2] 0 7 0 0");
}

TEST(Selection, HardmaxFlattensBeforeOpset13) {
  EXPECT_EQ(AtAnySize(11, {kMatrix}, "y = Hardmax<axis=0>(x)"), "f32[2,3] 0 0 0 0 0 1");
  EXPECT_EQ(AtAnySize(13, {kMatrix}, "y = Hardmax<axis=0>(x)"), "f32[2,3] 0 0 0 1 1 1");
}

TEST(Selection, ReverseSequenceChecksItsLengths) {
  const std::string_view node = "y = ReverseSequence<time_axis=1, batch_axis=0>(x, n)";
  EXPECT_EQ(AtAnySize(10, {kMatrix, Longs("n", {2}, "0, 2")}, node), "f32[2,3] 1 2 3 5 4 6");
  EXPECT_THAT(AtAnySize(10, {kMatrix, Longs("n", {2}, "4, 2")}, node), kFails);
  EXPECT_THAT(AtAnySize(10, {kMatrix, Longs("n", {2}, "-1, 2")}, node), kFails);
}

TEST(Sorting, TopKTakesKAtRunTime) {
  const Input x = Floats("x", {4}, "2, 5, 2, 1");
  const auto top = [&](const std::string& k) {
    return AtAnySize(11, {x, Longs("k", {1}, k)}, "v, y = TopK(x, k)");
  };
  EXPECT_EQ(top("3"), "i64[3] 1 0 2");
  EXPECT_EQ(top("0"), "i64[0]");
  EXPECT_THAT(top("5"), kFails);
  EXPECT_THAT(top("-1"), kFails);
  EXPECT_EQ(AtAnySize(6, {x}, "y, i = TopK<k=2>(x)"), "f32[2] 5 2");
}

TEST(Sorting, CumSumTakesItsAxisAtRunTime) {
  const auto along = [](const Input& x, const std::string& axis) {
    return AtAnySize(14, {x, Longs("a", {}, axis)}, "y = CumSum<exclusive=1, reverse=1>(x, a)");
  };
  EXPECT_EQ(along(kMatrix, "0"), "f32[2,3] 4 5 6 0 0 0");
  EXPECT_EQ(along(kMatrix, "-1"), "f32[2,3] 5 3 0 11 6 0");
  EXPECT_EQ(along(Floats("x", {2, 0}, ""), "1"), "f32[2,0]");
  EXPECT_THAT(along(kMatrix, "2"), kFails);
  EXPECT_EQ(AtAnySize(26, {kMatrix}, "a = Constant<value_int=1>() y = CumProd<exclusive=1>(x, a)"),
            "f32[2,3] 1 1 2 1 4 20");
}

TEST(Sorting, UniqueOfNothingAndOfNan) {
  EXPECT_EQ(AtAnySize(11, {Floats("x", {0}, "")}, "y = Unique(x)"), "f32[0]");
  EXPECT_EQ(AtAnySize(11, {Floats("x", {3, 0}, "")}, "y = Unique<axis=0>(x)"), "f32[1,0]");
  EXPECT_EQ(AtAnySize(11, {Floats("x", {4}, "nan, 1, nan, 1")}, "y = Unique(x)"), "f32[2] 1 nan");
}

TEST(Sorting, UniqueCountsRowsAsAMapDoes) {
  std::mt19937 random(1);
  for (int64_t rows = 1; rows <= 12; ++rows) {
    std::map<std::vector<int64_t>, int> counts;
    std::vector<std::string> elements;
    for (int64_t index = 0; index < rows; ++index) {
      std::vector<int64_t> row(3);
      std::ranges::generate(row, [&] { return random() % 2; });
      ++counts[row];
      elements.push_back(Join(row, ", "));
    }
    std::string expected = Format("i64[{}]", counts.size());
    for (const int count : std::views::values(counts)) expected += Format(" {}", count);
    EXPECT_EQ(AtAnySize(11, {Longs("x", {rows, 3}, Join(elements, ", "))},
                        "v, i, j, y = Unique<axis=0>(x)"),
              expected);
  }
}

TEST(Counting, NgramsSkipTokensButStayInTheirRow) {
  const auto count = [](const Input& x, std::string_view more) {
    return AtAnySize(
        9, {x},
        Format("y = TfIdfVectorizer<min_gram_length=1, max_gram_length=2, "
               "max_skip_count=1, pool_int64s=[7, 7, 8, 8, 8], ngram_counts=[0, 1], {}>(x)",
               more));
  };
  const Input x = Longs("x", {2, 3}, "7, 7, 8, 8, 1, 7");
  const std::string_view reordered = R"(mode="TF", ngram_indexes=[3, 0, 1])";
  EXPECT_EQ(count(x, reordered), "f32[2,4] 2 0 0 2 0 0 0 1");
  EXPECT_EQ(count(Longs("x", {0}, ""), reordered), "f32[4] 0 0 0 0");
  EXPECT_EQ(count(x, R"(mode="IDF", ngram_indexes=[0, 1, 2], weights=[0.5, 3.0, 4.0])"),
            "f32[2,3] 0.5 3 0 0.5 0 0");
  EXPECT_EQ(count(x, R"(mode="TFIDF", ngram_indexes=[0, 1, 2], weights=[0.5, 3.0, 4.0])"),
            "f32[2,3] 1 6 0 0.5 0 0");
  EXPECT_THAT(count(x, R"(mode="IDF", ngram_indexes=[1, 0, 2], weights=[0.5, 3.0, 4.0])"),
              IsRefused("no agreed meaning"));
  EXPECT_THAT(count(x, R"(mode="TF", ngram_indexes=[0, 1])"), IsRefused("for each n-gram"));
}

TEST(Counting, NgramsMayShareAPrefixButNotRepeat) {
  const auto count = [](std::string_view pool) {
    return AtAnySize(9, {Longs("x", {9}, "5, 6, 7, 5, 6, 8, 5, 6, 7")},
                     Format(R"(y = TfIdfVectorizer<mode="TF", min_gram_length=3, max_gram_length=3,
                               max_skip_count=0, pool_int64s=[{}], ngram_counts=[0, 1, 1],
                               ngram_indexes=[0, 1, 2, 3]>(x))",
                            pool));
  };
  EXPECT_EQ(count("5, 5, 6, 7, 5, 6, 8, 6, 7, 8"), "f32[4] 0 2 1 0");
  EXPECT_THAT(count("5, 5, 6, 7, 5, 6, 8, 5, 6, 7"), IsRefused("repeats an n-gram"));
}

TEST(Algebra, EinsumBroadcastsAndChecksItsLabels) {
  const auto einsum = [](std::string_view equation, const Input& other) {
    return AtAnySize(12, {kMatrix, other}, Format(R"(y = Einsum<equation="{}">(x, v))", equation));
  };
  const Input vector = Floats("v", {3}, "1, 0, -1");
  EXPECT_EQ(einsum("...j,...j", vector), "f32[2] -2 -2");
  EXPECT_EQ(einsum("ij,j->i", Floats("v", {1}, "2")), "f32[2] 12 30");
  EXPECT_EQ(einsum("ij,k->i", Floats("v", {0}, "")), "f32[2] 0 0");
  EXPECT_THAT(einsum("ij,i->j", vector), kFails);
  EXPECT_THAT(einsum("ii,j->j", vector), kFails);
  EXPECT_THAT(einsum("ij,j->k", vector), IsRefused("output label 'k'"));
  EXPECT_THAT(einsum("ij->i", vector), IsRefused("one term for each"));
  EXPECT_THAT(einsum("i.j,j", vector), IsRefused("is no term"));
}

TEST(Algebra, DetPivots) {
  const std::string_view node = "y = Det(x)";
  EXPECT_EQ(AtAnySize(11, {Floats("x", {2, 2, 2}, "0, 2, 3, 0, 0, 1, 0, 2")}, node), "f32[2] -6 0");
  EXPECT_EQ(AtAnySize(11, {Floats("x", {3, 3}, "0, 0, 2, 3, 0, 0, 1, 5, 0")}, node), "f32[] 30");
  EXPECT_EQ(AtAnySize(11, {Floats("x", {0, 0}, "")}, node), "f32[] 1");
  EXPECT_THAT(AtAnySize(11, {kMatrix}, node), kFails);
}

TEST(TransposedConvolution, ConvTransposeCutsWhereItIsTold) {
  const auto spread = [](int opset, std::string_view attribute) {
    return AtAnySize(opset,
                     {Floats("x", {1, 1, 2}, "1, 2"), Fixed(Floats("w", {1, 1, 3}, "1, 10, 100"))},
                     Format("y = ConvTranspose<strides=[2], {}>(x, w)", attribute));
  };
  EXPECT_EQ(spread(6, "output_padding=[1]"), "f32[1,1,6] 1 10 102 20 200 0");
  EXPECT_EQ(spread(11, R"(auto_pad="SAME_UPPER")"), "f32[1,1,4] 1 10 102 20");
  EXPECT_EQ(spread(11, "output_shape=[4]"), "f32[1,1,4] 10 102 20 200");
  EXPECT_EQ(spread(10, "output_shape=[3]"), "f32[1,1,3] 10 102 20");
  EXPECT_THAT(spread(10, "output_shape=[4]"), kFails);
  EXPECT_THAT(spread(11, "pads=[3, 3]"), kFails);
  EXPECT_THAT(spread(11, "group=2"), IsRefused("2 groups"));
}

TEST(TransposedConvolution, Col2ImChecksTheNumberOfBlocks) {
  const auto image_of = [](const std::string& extent) {
    return AtAnySize(18,
                     {Floats("x", {1, 2, 2}, "1, 2, 10, 20"), Fixed(Longs("i", {1}, extent)),
                      Fixed(Longs("b", {1}, "2"))},
                     "y = Col2Im(x, i, b)");
  };
  EXPECT_EQ(image_of("3"), "f32[1,1,3] 1 12 20");
  EXPECT_THAT(image_of("4"), kFails);
}

TEST(Detection, NonMaxSuppressionMayKeepNothing) {
  const Input boxes = Floats("b", {1, 3, 4}, "0, 0, 1, 1, 1, 1, 0, 0, 5, 5, 6, 6");
  const Input scores = Floats("s", {1, 1, 3}, "1, 3, 2");
  const Input most = Longs("m", {}, "9223372036854775807");
  const std::string_view node = "y = NonMaxSuppression(b, s, m)";
  EXPECT_EQ(AtAnySize(11, {boxes, scores, most}, node), "i64[2,3] 0 0 1 0 0 2");
  EXPECT_EQ(AtAnySize(11, {boxes, scores, Longs("m", {}, "0")}, node), "i64[0,3]");
  EXPECT_EQ(AtAnySize(11, {Floats("b", {1, 0, 4}, ""), Floats("s", {1, 1, 0}, ""), most}, node),
            "i64[0,3]");
}

TEST(Detection, RegionsMustNameAnImage) {
  const auto align = [](int opset, const std::string& image) {
    return AtAnySize(opset, {kImage, Floats("r", {1, 4}, "0, 0, 1, 1"), Longs("i", {1}, image)},
                     "y = RoiAlign(x, r, i)");
  };
  EXPECT_EQ(align(10, "0"), "f32[1,1,1,1] 2.5");
  EXPECT_EQ(align(16, "0"), "f32[1,1,1,1] 1");
  EXPECT_THAT(align(16, "1"), kFails);
  EXPECT_THAT(align(16, "-1"), kFails);
  EXPECT_EQ(AtAnySize(16, {kImage, Floats("r", {0, 4}, ""), Longs("i", {0}, "")},
                      "y = RoiAlign(x, r, i)"),
            "f32[0,1,1,1]");

  const std::string_view pool = "y = MaxRoiPool<pooled_shape=[1, 2]>(x, r)";
  EXPECT_EQ(AtAnySize(6, {kImage, Floats("r", {1, 5}, "0, 1, 0, 2, 1")}, pool), "f32[1,1,1,2] 4 0");
  EXPECT_THAT(AtAnySize(6, {kImage, Floats("r", {1, 5}, "1, 0, 0, 1, 1")}, pool), kFails);
}

TEST(Sampling, FarCoordinatesStayInTheImage) {
  const std::vector inputs = {kImage, Floats("g", {1, 1, 3, 2}, "0, 0, 1e30, -1e30, nan, 0")};
  EXPECT_THAT(AtAnySize(20, inputs, "y = GridSample(x, g)"), StartsWith("f32[1,1,1,3] 2.5 0 "));
  EXPECT_EQ(AtAnySize(20, inputs, R"(y = GridSample<padding_mode="border">(x, g))"),
            "f32[1,1,1,3] 2.5 2 nan");
  EXPECT_THAT(AtAnySize(16, inputs, R"(y = GridSample<mode="linear">(x, g))"),
              IsRefused("bilinear"));
}

TEST(Sampling, DeformConvReadsZeroOutside) {
  EXPECT_EQ(AtAnySize(19,
                      {Fixed(kImage), Fixed(Floats("w", {1, 1, 1, 1}, "10")),
                       Floats("o", {1, 2, 2, 2}, "0.5, 0, 0.5, -1e9, 0, -1, 0, 0")},
                      "y = DeformConv(x, w, o)"),
            "f32[1,1,2,2] 20 10 15 0");
}

}  // namespace
}  // namespace granary
