// Each primitive on small examples, whose results were worked out from its description.
#include "compiler/lower/evaluate.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <random>

#include "compiler/lower/lower.h"
#include "ir/expr/text.h"
#include "ir/graph/text.h"
#include "ir/tensor/text.h"
#include "support/testing.h"

namespace granary {
namespace {

struct Example {
  std::string op;
  std::vector<std::string> inputs;  // Such as "i32[2] [5, 6]".
  std::string attributes;
  std::string expected;
};

std::string ValueOrError(const Example& example) {
  std::string text = "func {";
  std::vector<std::string> ids;
  for (const std::string& input : example.inputs) {
    ids.push_back(Format("%{}", ids.size()));
    text += Format(" {} = constant {}", ids.back(), input);
  }
  text +=
      Format(" %y = {} {} {{{}}} return %y }}", example.op, Join(ids, ", "), example.attributes);
  const Result<std::vector<TensorData>> results = Evaluate(Ok(ParseFunction(text)), {});
  if (!results) return results.error().message;
  const TensorData& value = results->front();
  std::vector<std::string> elements;
  elements.reserve(value.ElementCount());
  for (int64_t i = 0; i < value.ElementCount(); ++i) {
    elements.push_back(Print(value.dtype, ReadScalar(value.dtype, value.bytes.view, i)));
  }
  return Format("{}[{}] [{}]", Name(value.dtype), Join(value.shape, ", "), Join(elements, ", "));
}

void ExpectAll(const std::vector<Example>& examples) {
  for (const Example& example : examples) {
    EXPECT_EQ(ValueOrError(example), example.expected) << example.op << " " << example.attributes;
  }
}

constexpr const char* kMatrix = "i32[2, 3] [1, 2, 3, 4, 5, 6]";
constexpr const char* kEmpty = "i32[2, 0] []";

TEST(Evaluate, Elementwise) {
  const std::vector<std::string> signs{"i32[3] [7, -7, 2]", "i32[3] [-2, 2, 2]"};
  const std::vector<std::string> truths{"bool[2, 1] [false, true]", "bool[2] [false, true]"};
  const std::string odd = "f32[3] [nan, -1.5, inf]";
  ExpectAll({
      {"iota", {}, "shape=[3]", "i64[3] [0, 1, 2]"},
      {"integers", {}, "values=[4, 0 - 1, 7]", "i64[3] [4, -1, 7]"},
      {"xor", truths, "", "bool[2, 2] [false, true, true, false]"},
      {"shift_left", {"u8[] [3]", "u8[3] [1, 7, 8]"}, "", "u8[3] [6, 128, 0]"},
      {"copy", {kMatrix}, "", kMatrix},
      {"cast", {odd}, "dtype=i8", "i8[3] [0, -1, 127]"},
      {"is_nan", {odd}, "", "bool[3] [true, false, false]"},
      {"max", {odd, "f32[] [0]"}, "", "f32[3] [nan, 0, inf]"},
      {"sigmoid", {"f32[3] [-1000, 0, 1000]"}, "", "f32[3] [0, 0.5, 1]"},
      {"pow", {"f32[2] [-2, 4]", "f32[2] [3, 0.5]"}, "", "f32[2] [-8, 2]"},
      {"add", {kMatrix, "i32[2, 1] [10, 20]"}, "", "i32[2, 3] [11, 12, 13, 24, 25, 26]"},
      {"sub", signs, "", "i32[3] [9, -9, 0]"},
      {"mul", signs, "", "i32[3] [-14, -14, 4]"},
      {"div", signs, "", "i32[3] [-3, -3, 1]"},
      {"rem", signs, "", "i32[3] [1, -1, 0]"},
      {"mod", signs, "", "i32[3] [-1, 1, 0]"},
      {"min", signs, "", "i32[3] [-2, -7, 2]"},
      {"equal", signs, "", "bool[3] [false, false, true]"},
      {"less", signs, "", "bool[3] [false, true, false]"},
      {"less_equal", signs, "", "bool[3] [false, true, true]"},
      {"not", {truths[1]}, "", "bool[2] [true, false]"},
      {"and", truths, "", "bool[2, 2] [false, false, false, true]"},
      {"or", truths, "", "bool[2, 2] [false, true, true, true]"},
      {"select", {truths[0], kMatrix, "i32[] [0]"}, "", "i32[2, 3] [0, 0, 0, 4, 5, 6]"},
  });
}

TEST(Evaluate, Movement) {
  ExpectAll({
      {"reshape", {kMatrix}, "shape=[3, 2]", "i32[3, 2] [1, 2, 3, 4, 5, 6]"},
      {"transpose",
       {"i32[2, 1, 3] [1, 2, 3, 4, 5, 6]"},
       "axes=[2, 0, 1]",
       "i32[3, 2, 1] [1, 4, 2, 5, 3, 6]"},
      {"broadcast", {"i32[2, 1] [1, 2]"}, "shape=[1, 2, 2]", "i32[1, 2, 2] [1, 1, 2, 2]"},
      {"slice", {kMatrix}, "starts=[1, 0], steps=[-1, 2], shape=[2, 2]", "i32[2, 2] [4, 6, 1, 3]"},
      {"concat",
       {"i32[2, 1] [8, 9]", kEmpty, kMatrix, "i32[2, 1] [0, 7]"},
       "axis=1",
       "i32[2, 5] [8, 1, 2, 3, 0, 9, 4, 5, 6, 7]"},
      {"pad",
       {"i32[1, 2] [1, 2]", "i32[] [9]"},
       "before=[1, 0], after=[0, 1]",
       "i32[2, 3] [9, 9, 9, 1, 2, 9]"},
      {"gather", {kMatrix, "i64[] [-1]"}, "", "i32[3] [4, 5, 6]"},
      {"gather", {kMatrix, "i8[1, 2] [2, -3]"}, "axis=1", "i32[2, 1, 2] [3, 1, 6, 4]"},
      {"gather_elements", {kMatrix, "i32[2, 2] [1, 0, -2, 1]"}, "", "i32[2, 2] [4, 2, 1, 5]"},
      {"gather_elements", {kMatrix, "i32[2, 1] [2, 0]"}, "axis=1", "i32[2, 1] [3, 4]"},
      {"gather_nd", {kMatrix, "i64[2, 2] [1, 0, 0, -1]"}, "", "i32[2] [4, 3]"},
      {"gather_nd", {kMatrix, "i64[1, 1] [1]"}, "", "i32[1, 3] [4, 5, 6]"},
      {"gather_nd", {kMatrix, "i64[2, 1] [2, 1]"}, "axis=1", "i32[2] [3, 5]"},
  });
}

TEST(Evaluate, Reductions) {
  ExpectAll({
      {"reduce_sum", {kMatrix}, "axes=[0, 1]", "i32[1, 1] [21]"},
      {"reduce_sum", {kMatrix}, "", kMatrix},
      {"reduce_product", {kMatrix}, "axes=[0]", "i32[1, 3] [4, 10, 18]"},
      {"reduce_min", {kMatrix}, "axes=[1]", "i32[2, 1] [1, 4]"},
      {"reduce_max", {"f32[2, 2] [nan, 1, -3, -2]"}, "axes=[1]", "f32[2, 1] [nan, -2]"},
      {"softmax", {"f32[3] [1000, -inf, 1000]"}, "", "f32[3] [0.5, 0, 0.5]"},
      {"layer_norm", {"f32[2] [1000000, 1000002]"}, "", "f32[2] [-1, 1]"},
      {"attention",
       {"f32[2, 1] [1, 1]", "f32[1, 1] [1]", "f32[1, 1] [5]", "f32[2, 1] [0, -inf]"},
       "zeroes_nan=true",
       "f32[2, 1] [5, 0]"},
  });
}

TEST(Evaluate, Sequential) {
  const std::string keys = "f32[6] [2, nan, -1, 2, inf, 0]";
  const std::vector<std::string> updates{kMatrix, "i64[2] [-1, 1]", "i32[2, 3] [9, 0, 2, 1, 7, 3]"};
  ExpectAll({
      {"cumulative_sum", {kMatrix}, "axis=1", "i32[2, 3] [1, 3, 6, 4, 9, 15]"},
      {"cumulative_product", {kMatrix}, "", "i32[2, 3] [1, 2, 3, 4, 10, 18]"},
      {"arg_sort", {keys}, "", "i64[6] [2, 5, 0, 3, 4, 1]"},
      {"arg_sort", {keys}, "descends=true", "i64[6] [1, 4, 0, 3, 5, 2]"},
      {"arg_sort", {"i32[3, 2] [3, 1, 1, 2, 2, 0]"}, "", "i64[3, 2] [1, 2, 2, 0, 0, 1]"},
      {"scatter", updates, "", "i32[2, 3] [1, 2, 3, 1, 7, 3]"},
      {"scatter_add", updates, "", "i32[2, 3] [1, 2, 3, 14, 12, 11]"},
      {"scatter_mul", updates, "", "i32[2, 3] [1, 2, 3, 36, 0, 36]"},
      {"scatter_min", updates, "", "i32[2, 3] [1, 2, 3, 1, 0, 2]"},
      {"scatter_max", updates, "", "i32[2, 3] [1, 2, 3, 9, 7, 6]"},
  });
}

TEST(Evaluate, SortsAsAStableSortDoes) {
  const Function sort = Ok(
      ParseFunction("func { %x = parameter {dtype=i64, shape=[n]} %y = arg_sort %x return %y }"));
  std::mt19937 random(1);
  for (int64_t length = 0; length < 70; ++length) {
    std::vector<int64_t> keys(length);
    for (int64_t& key : keys) key = random() % 16;
    std::vector<int64_t> order(length);
    std::ranges::iota(order, 0);
    std::ranges::stable_sort(order, {}, [&](int64_t position) { return keys[position]; });
    EXPECT_EQ(
        Ok(Evaluate(sort, std::array{TensorData::Of(DType::kI64, {length}, keys)}))[0].bytes.view,
        TensorData::Of(DType::kI64, {length}, order).bytes.view);
  }
}

TEST(Evaluate, RunsEffectsInOrder) {
  // Doubles x while it is below 20, and counts the doublings.
  const Function function = Ok(ParseFunction(R"(func {
    %x = parameter {dtype=i64}
    %yes = constant bool[] [true]
    %loop = while %yes, %x {shape=[n], index=1} func {
      %i = parameter {dtype=i64}
      %before = parameter {dtype=i64}
      %after = add %before, %before
      %limit = constant i64[] [20]
      %more = less %after, %limit
      return %more, %after, %i
    }
    %few = require {values=[less(n, 5)]} "few"
    %last = field %loop
    %bound = bind %last {shape=[m]}
    %y = integers {values=[n, m]}
    return %y
  })"));
  const auto from = [&](int64_t x) {
    return Evaluate(function, std::array{TensorData::Of(DType::kI64, {}, std::vector{x})});
  };
  EXPECT_EQ(Ok(from(3))[0].bytes.view,
            TensorData::Of(DType::kI64, {2}, std::vector<int64_t>{3, 24}).bytes.view);
  EXPECT_EQ(MessageOf(from(1)), "'few' needs less(n, 5)");
}

TEST(Evaluate, EmptyTensors) {
  ExpectAll({
      {"neg", {kEmpty}, "", kEmpty},
      {"transpose", {kEmpty}, "axes=[1, 0]", "i32[0, 2] []"},
      {"gather", {kMatrix, "i64[0] []"}, "axis=1", kEmpty},
      {"pad", {kEmpty, "i32[] [9]"}, "before=[0, 1], after=[0, 0]", "i32[2, 1] [9, 9]"},
      {"reduce_product", {kEmpty}, "axes=[1]", "i32[2, 1] [1, 1]"},
      {"reduce_max", {"f32[0] []"}, "axes=[0]", "f32[1] [-inf]"},
      {"matmul", {kEmpty, "i32[0, 1] []"}, "", "i32[2, 1] [0, 0]"},
      {"conv",
       {"i32[1, 1, 0] []", "i32[1, 0, 1] []"},
       "steps=[1], dilations=[1], before=[1], after=[0]",
       "i32[1, 2, 1] [0, 0]"},
      {"attention", {"f32[1, 1] [1]", "f32[1, 0] []", "f32[0, 1] []"}, "", "f32[1, 1] [0]"},
  });
}

TEST(Evaluate, Faults) {
  const std::string out_of_range = "an index is out of range";
  ExpectAll({
      {"div", {kMatrix, "i32[] [0]"}, "", "an integer is divided by zero"},
      {"gather", {kMatrix, "i64[] [2]"}, "", out_of_range},
      {"gather", {kMatrix, "i64[] [-3]"}, "", out_of_range},
      {"gather", {"i32[1] [5]", "i64[] [-9223372036854775808]"}, "", out_of_range},
      {"gather_elements", {kMatrix, "i32[1, 1] [3]"}, "axis=1", out_of_range},
      {"gather_nd", {kMatrix, "i64[2] [0, 3]"}, "", out_of_range},
      {"iota", {}, "shape=[n]", "n is not bound"},
      {"scatter", {kMatrix, "i64[1] [2]", "i32[1, 3] [0, 0, 0]"}, "", out_of_range},
      {"iota", {}, "shape=[1099511627776]", "iota_0 is above the limit of 1073741824 bytes"},
  });
}

TEST(Lower, GivesEachResultAComputeOfItsOwn) {
  const TensorProgram program = Ok(Lower(Ok(ParseFunction(R"(func {
    %x = parameter {dtype=f32, shape=[n, 6]}
    %y = reshape %x {shape=[n, 2, 3]}
    return %y, %y, %x
  })"))));
  EXPECT_EQ(Print(program), R"(symbolic [n]
f32 in_0[i0 < n, i1 < 6]
f32 reshape_1[i0 < n, i1 < 2, i2 < 3] = in_0[i0, i1 * 3 + i2]
f32 copy_2[i0 < n, i1 < 2, i2 < 3] = reshape_1[i0, i1, i2]
f32 copy_3[i0 < n, i1 < 6] = in_0[i0, i1]
return [reshape_1, copy_2, copy_3]
)");
  EXPECT_TRUE(Verify(program));
}

TEST(Lower, RefusesWhatNoKernelHolds) {
  EXPECT_EQ(MessageOf(Lower(Ok(ParseFunction("func { %w = weight f32[2] return %w }")))),
            "a kernel cannot hold this weight");
}

}  // namespace
}  // namespace granary
