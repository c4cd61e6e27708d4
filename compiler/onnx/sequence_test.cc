// Sequences and optionals inside a model.
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/onnx/testing.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

constexpr std::string_view kNumbers =
    "int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 last = {-1}, int64[1] first = {0}";
const RunTimeInputs kMatrix = {"float[2,n] x", "float[2,3] x = {1, 2, 3, 4, 5, 6}"};
const RunTimeInputs kFixedMatrix = {"float[2,3] x", kMatrix.values};

TEST(SplitToSequence, CutsFixedAndSymbolicAxesAlike) {
  for (const RunTimeInputs& x : {kMatrix, kFixedMatrix}) {
    const auto run = [&](std::string_view split, std::string_view use) {
      return Y(17, With(kNumbers, "int32[3] sizes = {2, 0, 1}"),
               Format("s = SplitToSequence{} y = {}", split, use), x);
    };
    EXPECT_EQ(run("<axis=1, keepdims=0>(x)", "SequenceAt(s, last)"), "f32[2] 3 6");
    EXPECT_EQ(run("<axis=-1>(x)", "SequenceAt(s, one)"), "f32[2,1] 2 5");
    EXPECT_EQ(run("<axis=1, keepdims=0>(x, one)", "SequenceAt(s, zero)"), "f32[2] 1 4");
    EXPECT_THAT(run("<keepdims=0>(x, two)", "SequenceAt(s, zero)"), HasSubstr("no agreed meaning"));
    EXPECT_EQ(run("<axis=1>(x, two)", "SequenceAt(s, zero)"), "f32[2,2] 1 2 4 5");
    EXPECT_EQ(run("<axis=1>(x, two)", "SequenceAt(s, one)"), "f32[2,1] 3 6");
    EXPECT_EQ(run("<axis=1>(x, two)", "SequenceLength(s)"), "i64[] 2");
    EXPECT_EQ(run("<axis=1>(x, two)", "ConcatFromSequence<axis=1>(s)"), "f32[2,3] 1 2 3 4 5 6");
    EXPECT_EQ(run("<axis=1>(x, sizes)", "SequenceAt(s, one)"), "f32[2,0]");
    EXPECT_EQ(run("<axis=1>(x)", "ConcatFromSequence<axis=0>(s)"), "f32[6,1] 1 4 2 5 3 6");
    EXPECT_EQ(run("<keepdims=0>(x)", "ConcatFromSequence<axis=-1, new_axis=1>(s)"),
              "f32[3,2] 1 4 2 5 3 6");
  }
}

TEST(SplitToSequence, ChecksSizesThatAreData) {
  const auto run = [](std::string_view sizes) {
    return Y(17, kNumbers, "s = SplitToSequence<axis=1>(x, sizes) y = SequenceAt(s, last)",
             {kMatrix.declared + ", int64[k] sizes", With(kMatrix.values, sizes)});
  };
  EXPECT_EQ(run("int64[3] sizes = {1, 0, 2}"), "f32[2,2] 2 3 5 6");
  EXPECT_THAT(run("int64[2] sizes = {1, 1}"), StartsWith("fails"));
  EXPECT_THAT(run("int64[2] sizes = {4, -1}"), StartsWith("fails"));
}

TEST(Sequences, RefuseWhatHasNoAnswerOrCannotLeaveTheModel) {
  EXPECT_THAT(Y(17, kNumbers, "s = SequenceConstruct(x) y = SequenceAt(s, one)", kMatrix),
              HasSubstr("position 1 is out of range for 1 tensors"));
  EXPECT_THAT(Y(17, "", "y = SequenceConstruct(x)", kMatrix),
              HasSubstr("output 'y': it is a sequence"));
  EXPECT_THAT(Y(17, "", "s = SequenceConstruct(x) y = Relu(s)", kMatrix),
              HasSubstr("input 0: it is a sequence"));
  EXPECT_THAT(Y(17, kNumbers,
                "s = SplitToSequence<axis=1>(x, two) y = ConcatFromSequence<axis=0>(s)", kMatrix),
              StartsWith("fails"));
}

// Each step inserts or erases at a position that is a constant or an input, and vectors do the
// same.
TEST(Sequences, AgreeWithVectorsOnRandomEdits) {
  std::mt19937 random(7);
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  for (int round = 0; round < 40; ++round) {
    std::vector<std::vector<int64_t>> expected;
    std::string nodes = "s0 = SequenceEmpty<dtype=7>()";
    std::string constants = "int64 unused = {0}";
    RunTimeInputs inputs = {"int64 other", "int64 other = {0}"};
    const auto position = [&](int step, int64_t at) {
      const bool counts_from_end = at < std::ssize(expected) && below(2) == 0;
      const std::string value =
          Format("int64 p{} = {{{}}}", step, counts_from_end ? at - std::ssize(expected) : at);
      if (below(2) == 0) {
        constants = With(constants, value);
      } else {
        inputs = {With(inputs.declared, Format("int64 p{}", step)), With(inputs.values, value)};
      }
      return expected.begin() + at;
    };
    constexpr int kSteps = 6;
    for (int step = 1; step <= kSteps; ++step) {
      if (expected.size() > 1 && below(3) == 0) {
        expected.erase(position(step, below(std::ssize(expected))));
        nodes += Format(" s{0} = SequenceErase(s{1}, p{0})", step, step - 1);
        continue;
      }
      const std::vector<int64_t> tensor(1 + below(round % 2 == 0 ? 1 : 3), step);
      expected.insert(position(step, below(std::ssize(expected) + 1)), tensor);
      constants += Format(", int64[{}] t{} = {{{}}}", tensor.size(), step, Join(tensor, ","));
      nodes += Format(" s{0} = SequenceInsert(s{1}, t{0}, p{0})", step, step - 1);
    }
    std::vector<int64_t> all = *position(0, below(std::ssize(expected)));
    for (const std::vector<int64_t>& tensor : expected) all.append_range(tensor);
    nodes += Format(" one = SequenceAt(s{0}, p0) whole = ConcatFromSequence<axis=0>(s{0})", kSteps);
    EXPECT_EQ(Y(17, constants, nodes + " y = Concat<axis=0>(one, whole)", inputs),
              Format("i64[{}] {}", all.size(), Join(all, " ")))
        << nodes << "\n"
        << constants << "\n"
        << inputs.values;
  }
}

// Runs `body`, which makes `more` from the sequence `list`, n times, and joins the result.
std::string Filled(std::string_view start, std::string_view body, int64_t count) {
  return Y(17, With(kNumbers, "float[2] x = {1, 2}"),
           Format(R"(
    start = {}
    s = Loop(n, "", start) <body = step (i, go, list) => (go, more) {{
      f = Cast<to=1>(i)
      next = Add(x, f)
      {} }}>
    y = ConcatFromSequence<axis=0>(s))",
                  start, body),
           {"int64 n", Format("int64 n = {{{}}}", count)});
}

TEST(Sequences, ALoopMayFillOne) {
  constexpr std::string_view kAppend = "more = SequenceInsert(list, next)";
  EXPECT_EQ(Filled("SequenceEmpty()", kAppend, 3), "f32[6] 1 2 2 3 3 4");
  EXPECT_EQ(Filled("SequenceConstruct(x)", kAppend, 0), "f32[2] 1 2");
  EXPECT_THAT(Filled("SequenceEmpty()", kAppend, 0), StartsWith("fails"));
  EXPECT_EQ(Filled("SequenceConstruct(x)",
                   "t = SequenceInsert(list, next) more = SequenceInsert(t, x)", 2),
            "f32[10] 1 2 1 2 1 2 2 3 1 2");
  EXPECT_EQ(Filled("SequenceEmpty()", "more = SequenceInsert(list, next, zero)", 3),
            "f32[6] 3 4 2 3 1 2");
}

TEST(Sequences, ALoopMayReadOneThatItFillsOrAddTensorsOfAnySize) {
  EXPECT_EQ(Filled("SequenceConstruct(x)",
                   "t = SequenceAt(list, last) u = Add(t, t) more = SequenceInsert(list, u)", 2),
            "f32[6] 1 2 2 4 4 8");
  EXPECT_EQ(
      Filled("SequenceEmpty()",
             "e = Unsqueeze(i, first) t = Slice(next, first, e) more = SequenceInsert(list, t)", 3),
      "f32[3] 2 3 4");
  EXPECT_EQ(Filled("SequenceEmpty()", R"(
      odd = Mod(i, two)
      c = Equal(odd, one)
      more = If(c) <then_branch = a () => (r) { r = SequenceInsert(list, next) },
                    else_branch = b () => (r) { r = Identity(list) }>)",
                   5),
            "f32[4] 2 3 4 5");
}

TEST(SequenceMap, AppliesItsBodyToEachTensor) {
  EXPECT_EQ(Y(17, kNumbers, R"(
    s = SplitToSequence<axis=1>(x, two)
    ten = Constant<value_float=10.0>()
    t = SequenceMap(s, ten) <body = each (piece, k) => (r) { r = Mul(piece, k) }>
    y = ConcatFromSequence<axis=1>(t))",
              kMatrix),
            "f32[2,3] 10 20 30 40 50 60");
}

TEST(Sequences, OneThatIsKnownToBeEmptyIsNeverRead) {
  EXPECT_EQ(Y(17, "", R"(
    s = SequenceEmpty()
    t = SequenceMap(s) <body = each (piece) => (r) { r = Neg(piece) }>
    n = SequenceLength(t)
    y = Loop(n, "", x) <body = step (i, go, v) => (go, w) { p = SequenceAt(t, i) w = Add(v, p) }>)",
              kMatrix),
            "f32[2,3] 1 2 3 4 5 6");
}

TEST(Sequences, MixedRanksAreRefusedWhereTheLengthDependsOnTheRun) {
  EXPECT_THAT(Y(17, "float[2] x = {1, 2}, float k = {3}", R"(
    s = If(c) <then_branch = a () => (r) { r = SequenceConstruct(x, k) },
               else_branch = b () => (r) { r = SequenceConstruct(x) }>
    y = SequenceLength(s))",
                {"bool c", "bool c = {0}"}),
              AllOf(StartsWith("refused"), HasSubstr("is not supported")));
}

// `use` reads o, which holds x if the condition is true.
std::string Maybe(std::string_view use, bool truth) {
  return Y(18, "float[2] x = {1, 2}",
           Format(R"(
    o = If(c) <then_branch = a () => (r) {{ r = Optional(x) }},
               else_branch = b () => (r) {{ r = Optional() }}> {})",
                  use),
           {"bool c", Format("bool c = {{{:d}}}", truth)});
}

TEST(Optionals, MayBeAbsentInSomeRuns) {
  EXPECT_EQ(Maybe("y = OptionalHasElement(o)", true), "bool[] 1");
  EXPECT_EQ(Maybe("y = OptionalHasElement(o)", false), "bool[] 0");
  EXPECT_EQ(Maybe("y = OptionalGetElement(o)", true), "f32[2] 1 2");
  EXPECT_THAT(Maybe("y = OptionalGetElement(o)", false),
              AllOf(StartsWith("fails"), HasSubstr("may hold nothing")));
}

TEST(Optionals, ALoopMaySetOne) {
  EXPECT_EQ(Y(18, "float[2] x = {1, 2}", R"(
    none = Optional()
    o = Loop(n, "", none) <body = step (i, go, so_far) => (go, next) {
      has = OptionalHasElement(so_far)
      t = If(has) <then_branch = a () => (r) { v = OptionalGetElement(so_far) r = Add(v, v) },
                   else_branch = b () => (r) { r = Identity(x) }>
      next = Optional(t) }>
    y = OptionalGetElement(o))",
              {"int64 n", "int64 n = {3}"}),
            "f32[2] 4 8");
}

}  // namespace
}  // namespace granary
