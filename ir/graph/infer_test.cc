#include "ir/graph/text.h"
#include "support/testing.h"

namespace granary {
namespace {

struct Example {
  std::string op;
  std::vector<std::string> inputs;  // Such as "f32[2, n]".
  std::string attributes;
  std::string expected;
};

std::string InfoOrError(const Example& example) {
  std::string text = "func {";
  std::vector<std::string> ids;
  for (const std::string& input : example.inputs) {
    const size_t bracket = input.find('[');
    ids.push_back(Format("%{}", ids.size()));
    text += Format(" {} = parameter {{dtype={}, shape={}}}", ids.back(), input.substr(0, bracket),
                   input.substr(bracket));
  }
  const Result<Function> function = ParseFunction(Format(
      "{} %y = {} {} {{{}}} return %y }}", text, example.op, Join(ids, ", "), example.attributes));
  return function ? Print(function->nodes.back().info) : function.error().message;
}

TEST(Infer, GivesTypesAndShapes) {
  const std::string slide = "steps=[2], dilations=[2], before=[1], after=[0]";
  for (const Example& example : std::vector<Example>{
           {"less", {"f32[n, 1]", "f32[3]"}, "", "bool[n, 3]"},
           {"add", {"i8[0, 1]", "i8[1, 2]"}, "", "i8[0, 2]"},
           {"reshape", {"f32[n, 6]"}, "shape=[n + n, 3]", "f32[n * 2, 3]"},
           {"integers", {}, "values=[n, 3]", "i64[2]"},
           {"arg_sort", {"f32[n, 3]"}, "axis=1", "i64[n, 3]"},
           {"arg_top_k", {"f32[n, 3]"}, "axis=1, shape=[2]", "i64[n, 2]"},
           {"search_sorted", {"i32[2, n]", "i32[2, 5]"}, "", "i64[2, 5]"},
           {"true_indices", {"bool[9]"}, "shape=[n]", "i64[n]"},
           {"pick_boxes",
            {"f32[1, n, 4]", "f32[1, 3, n]", "bool[1, 3, n]", "f32[]"},
            "shape=[7]",
            "i64[1, 3, 7]"},
           {"fft", {"f64[3, 2, n]", "f64[2, n]"}, "", "f64[3, 2, n]"},
           {"determinant", {"f32[3, n, n]"}, "", "f32[3]"},
           {"scatter_add", {"f32[n, 3]", "i64[m]", "f32[m, 3]"}, "", "f32[n, 3]"},
           {"broadcast", {"f32[6]"}, "shape=[2, 2 * 3]", "f32[2, 6]"},
           {"transpose", {"f32[2, 3, n]"}, "axes=[2, 0, 1]", "f32[n, 2, 3]"},
           {"slice", {"f32[5]"}, "starts=[4], steps=[-2], shape=[3]", "f32[3]"},
           {"concat", {"f32[n]", "f32[2]", "f32[m]"}, "", "f32[m + n + 2]"},
           {"pad", {"f32[n]", "f32[]"}, "before=[1], after=[2]", "f32[n + 3]"},
           {"gather", {"f32[2, 3, 4]", "i32[n, 5]"}, "axis=1", "f32[2, n, 5, 4]"},
           {"gather_nd", {"f32[2, 3, 4, 5]", "i64[2, 7, 2]"}, "axis=1", "f32[2, 7, 5]"},
           {"dequantize",
            {"u8[n, 3]", "f32[n, 2]", "u8[1]"},
            "shape=[n, 5], axis=1, block=4, bits=4",
            "f32[n, 5]"},
           {"reduce_max", {"bool[2, 3, 4]"}, "axes=[0, 2]", "bool[1, 3, 1]"},
           {"max_pool", {"u8[1, 9, 3]"}, "window=[3], " + slide, "u8[1, 3, 3]"},
           {"conv", {"f32[n, 9, 4]", "f32[3, 2, 6]"}, "groups=2, " + slide, "f32[n, 3, 6]"},
           {"matmul", {"f32[5, 1, n, 3]", "f32[2, 3, 4]"}, "", "f32[5, 2, n, 4]"},
           {"attention", {"f32[m, 3]", "f32[3, n]", "f32[n, 5]", "f32[n]"}, "", "f32[m, 5]"},
       }) {
    EXPECT_EQ(InfoOrError(example), example.expected) << example.op;
  }
}

TEST(Infer, RefusesWhatDoesNotFit) {
  const std::string slide = "steps=[1], dilations=[1], before=[0], after=[0]";
  for (const Example& example : std::vector<Example>{
           {"parameter", {}, "shape=[2]", "needs a type"},
           {"dequantize",
            {"u8[2]", "f32[]", "u8[]"},
            "shape=[5], block=4, bits=4",
            "does not hold"},
           {"dequantize", {"u8[3]", "f32[3]", "u8[]"}, "shape=[5], block=4, bits=4", "broadcast"},
           {"dequantize", {"u8[5]", "f32[]", "u8[]", "f32[16]"}, "shape=[5], block=4", "an entry"},
           {"dequantize", {"u8[5]", "f32[]", "u8[]"}, "shape=[5]", "cannot have 0 codes"},
           {"parameter", {}, "dtype=f32, shape=[1 - 2]", "negative extent"},
           {"parameter", {}, "dtype=f32, shape=[0, 4294967296, 4294967296]", "above the limit"},
           {"parameter", {}, "dtype=f32, shape=[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]", "rank 17"},
           {"iota", {}, "shape=[2, 2]", "makes a vector"},
           {"add", {"f32[2]"}, "", "does not take 1 inputs"},
           {"add", {"f32[2]", "f64[2]"}, "", "cannot mix f32 and f64"},
           {"add", {"f32[2]", "f32[3]"}, "", "do not broadcast"},
           {"add", {"f32[n]", "f32[m]"}, "", "do not broadcast"},
           {"add", {"f32[2097152, 1]", "f32[2097152]"}, "", "above the limit"},
           {"exp", {"i32[2]"}, "", "exp does not take i32"},
           {"select", {"u8[2]", "f32[2]", "f32[2]"}, "", "a condition cannot be u8"},
           {"reshape", {"f32[2, 6]"}, "shape=[2, 5]", "cannot reshape"},
           {"transpose", {"f32[2, 3]"}, "axes=[1, 1]", "is no order"},
           {"broadcast", {"f32[2, 3]"}, "shape=[1, 3]", "cannot broadcast"},
           {"slice", {"f32[5]"}, "shape=[2]", "needs a start"},
           {"slice", {"f32[5]"}, "starts=[1], steps=[2], shape=[3]", "leaves axis 0"},
           {"slice", {"f32[5]"}, "starts=[3], steps=[-2], shape=[3]", "leaves axis 0"},
           {"slice", {"f32[5]"}, "starts=[0 - 1], steps=[1], shape=[3]", "leaves axis 0"},
           {"slice", {"f32[5]"}, "starts=[div(9, 1)], steps=[1], shape=[1]", "neither a constant"},
           {"slice", {"f32[5]"}, "starts=[0], steps=[4611686018427387904], shape=[5]", "leaves"},
           {"concat", {"f32[2, 3]", "f32[2, 4]"}, "", "cannot join"},
           {"pad", {"f32[3]", "f32[1]"}, "before=[0], after=[0]", "must be a scalar"},
           {"pad", {"f32[3]", "f32[]"}, "before=[0 - 1], after=[0]", "cannot pad"},
           {"gather", {"f32[3]", "f32[1]"}, "", "indices cannot be f32"},
           {"gather", {"f32[0]", "i64[1]"}, "", "do not suit"},
           {"gather_elements", {"f32[2, 3]", "i64[2, 4]"}, "", "do not suit"},
           {"gather_nd", {"f32[2, 3]", "i64[3]"}, "", "do not suit"},
           {"reduce_sum", {"f32[2, 3]"}, "axes=[1, 0]", "do not rise"},
           {"softmax", {"f32[2, 3]"}, "axis=2", "has no axis 2"},
           {"max_pool", {"f32[1, 2, 1]"}, "window=[3], " + slide, "is larger than"},
           {"max_pool", {"f32[1, 2, 1]"}, "window=[0], " + slide, "do not suit"},
           {"max_pool",
            {"f32[1, 1, 4294967296]"},
            "window=[1], steps=[1048576], dilations=[1], before=[1048576], after=[0]",
            "above the limit"},
           {"conv", {"f32[1, 9, 4]", "f32[3, 2, 5]"}, "groups=2, " + slide, "in 2 groups"},
           {"conv", {"f32[1, 9, 4]", "f32[3, 4, 5]"}, "groups=0, " + slide, "in 0 groups"},
           {"matmul", {"f32[2, 3]", "f32[2, 3]"}, "", "cannot multiply"},
           {"attention", {"f32[2, 4, 3]", "f32[1, 3, 4]", "f32[2, 4, 3]"}, "", "batch axes"},
           {"attention", {"f32[4, 3]", "f32[3, 5]", "f32[5, 3]", "f32[4]"}, "", "cannot broadcast"},
           {"call", {}, "", "there is no function 0"},
           {"field", {"f32[2]"}, "", "has no field 0"},
       }) {
    EXPECT_THAT(InfoOrError(example), testing::HasSubstr(example.expected)) << example.op;
  }
}

TEST(Infer, RefusesExtentsThatKeepGrowing) {
  std::string doubling = "func { %0 = parameter {dtype=f32, shape=[div(n, 2)]}";
  for (int i = 0; i < 64; ++i) doubling += Format(" %{0} = concat %{1}, %{1}", i + 1, i);
  EXPECT_THAT(MessageOf(ParseFunction(doubling + " return }")), testing::HasSubstr("too complex"));

  Example long_sum{"concat"};
  for (int i = 0; i < 210; ++i) long_sum.inputs.push_back(Format("f32[n{}]", i));
  EXPECT_THAT(InfoOrError(long_sum), testing::HasSubstr("too complex"));
}

}  // namespace
}  // namespace granary
