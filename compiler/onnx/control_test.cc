// Graphs inside graphs: branches, loops and functions.
#include <string>
#include <string_view>

#include "compiler/onnx/testing.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

constexpr std::string_view kVector = "float[3] x = {1, 2, 3}";

RunTimeInputs Condition(bool truth) { return {"bool c", Format("bool c = {{{:d}}}", truth)}; }

TEST(If, BranchesSeeOuterValuesAndMayDifferInExtent) {
  constexpr std::string_view kNodes = R"(
    t = If(c) <then_branch = a () => (r) { r = Concat<axis=0>(x, x) },
               else_branch = b () => (r) <float k = {10}> { r = Mul(x, k) }>
    y = Add(t, t))";
  EXPECT_EQ(Y(21, kVector, kNodes, Condition(true)), "f32[6] 2 4 6 2 4 6");
  EXPECT_EQ(Y(21, kVector, kNodes, Condition(false)), "f32[3] 20 40 60");
}

// `rest` uses t, which is x or its sum.
std::string VectorOrScalar(std::string_view rest, bool truth) {
  return Y(21, With(kVector, "int64 last = {-1}"),
           Format(R"(
    t = If(c) <then_branch = a () => (r) {{ r = ReduceSum<keepdims=0>(x) }},
               else_branch = b () => (r) {{ r = Identity(x) }}> {})",
                  rest),
           Condition(truth));
}

TEST(If, BranchesOfTwoRanksTakeTheOneThatItsUsersNeed) {
  constexpr std::string_view kAsScalar = "u = Unsqueeze(t, last) y = Concat<axis=0>(u, x)";
  EXPECT_EQ(VectorOrScalar(kAsScalar, true), "f32[4] 6 1 2 3");
  EXPECT_THAT(VectorOrScalar(kAsScalar, false),
              AllOf(StartsWith("fails"), HasSubstr("else_branch cannot run"), HasSubstr("rank 1")));
  EXPECT_THAT(VectorOrScalar("y = Neg(t)", true),
              AllOf(StartsWith("refused"), HasSubstr("neither declares nor needs")));
  EXPECT_EQ(VectorOrScalar("u = Neg(t) y = Gather(u, last)", false), "f32[] -3");
  EXPECT_THAT(VectorOrScalar("y = Gather(t, last)", true), HasSubstr("then_branch cannot run"));
  EXPECT_THAT(VectorOrScalar("y = Gather<axis=1>(t, last)", true), StartsWith("refused"));
}

TEST(If, ASqueezeOfASymbolicAxisIsTakenToHappen) {
  EXPECT_EQ(Y(21, "int64[1] one = {1}, int64[1] first = {0}", R"(
    n = Shape<end=1>(x)
    c = Equal(n, one)
    y = If(c) <then_branch = a () => (r) { r = Squeeze(x, first) },
               else_branch = b () => (r) { r = Identity(x) }>)",
              {"float[n,2] x", "float[1,2] x = {1, 2}"}),
            "f32[2] 1 2");
}

// The then branch computes r by `then`, and the other negates x.
std::string Branching(std::string_view then, bool truth) {
  return Y(21, With(kVector, "float[2] pair = {1, 2}"),
           Format(R"(
    y = If(c) <then_branch = a () => (r) {{ {} }}, else_branch = b () => (r) {{ r = Neg(x) }}>)",
                  then),
           Condition(truth));
}

TEST(If, ABranchThatCannotFitItsShapesFailsOnlyIfItIsTaken) {
  for (const std::string_view then :
       {"r = Add(x, pair)", "r = MatMul(x, pair)", "r = Concat<axis=1>(x, x)", "r = Gemm(x, x)",
        "r = Conv(x, x)", "s = SequenceEmpty() r = ConcatFromSequence<axis=0>(s)"}) {
    EXPECT_EQ(Branching(then, false), "f32[3] -1 -2 -3") << then;
    EXPECT_THAT(Branching(then, true), AllOf(StartsWith("fails"), HasSubstr("cannot run"))) << then;
  }
}

TEST(If, BranchesThatCannotFitMayNestDeeply) {
  std::string nodes = "r0 = Neg(x)";
  for (int depth = 1; depth <= 24; ++depth) {
    nodes = Format(R"(r{0} = If(c) <then_branch = a () => (r{1}) {{ {2} }},
        else_branch = b () => (e{0}) {{ e{0} = Gemm(x, x) }}>)",
                   depth, depth - 1, nodes);
  }
  EXPECT_EQ(Y(21, kVector, nodes + " y = Identity(r24)", Condition(true)), "f32[3] -1 -2 -3");
}

TEST(If, ABranchThatIsNotSupportedIsRefusedEvenIfItIsNotTaken) {
  for (const std::string_view then : {"r = Unheard(x)", "r = Neg<fast=1>(x)", "r = Add(x, c)"})
    EXPECT_THAT(Branching(then, false), StartsWith("refused")) << then;
}

TEST(If, WhatOneBranchChecksBindsNeitherTheOtherNorWhatFollows) {
  constexpr std::string_view kBranches = R"(
    t = If(c) <then_branch = a () => (r) { r = Gather(x, two) },
               else_branch = b () => (r) { r = ReduceSum<keepdims=0>(x) }>)";
  const RunTimeInputs inputs = {"bool c, float[n] x", "bool c = {0}, float[1] x = {5}"};
  EXPECT_EQ(Y(21, "int64 two = {2}", Format("{} y = Identity(t)", kBranches), inputs), "f32[] 5");
  EXPECT_THAT(Y(21, "int64 two = {2}", Format("{} y = Gather(x, two)", kBranches), inputs),
              StartsWith("fails"));
}

// Doubles `start` while it stays below 10, and stacks each value that it had.
std::string Doubling(std::string_view outputs, std::string_view limits, int64_t count) {
  return Y(21, "float start = {1}, float ten = {10}, bool yes = {1}, bool no = {0}",
           Format(R"(
    {} = Loop({}, start) <body = b (int64 i, bool go, float v) => (more, next, v) {{
      next = Add(v, v)
      more = Less(next, ten) }}>)",
                  outputs, limits),
           {"int64 n", Format("int64 n = {{{}}}", count)});
}

TEST(Loop, StopsAtItsConditionOrItsCount) {
  EXPECT_EQ(Doubling("z, y", "n, yes", 100), "f32[4] 1 2 4 8");
  EXPECT_EQ(Doubling("z, y", "n, yes", 2), "f32[2] 1 2");
  EXPECT_EQ(Doubling("z, y", "n, yes", -1), "f32[0]");
  EXPECT_EQ(Doubling("y, z", "n, no", 5), "f32[] 1");
  EXPECT_EQ(Doubling("y, z", R"("", yes)", 0), "f32[] 16");
}

TEST(Loop, WithoutAConditionItsBodyMayNotStopIt) {
  EXPECT_EQ(Doubling("y, z", R"(n, "")", 3), "f32[] 8");
  EXPECT_THAT(Doubling("y, z", R"(n, "")", 9), StartsWith("fails"));
  EXPECT_THAT(Doubling("y, z", R"("", "")", 0), HasSubstr("no trip count"));
}

TEST(Loop, SlicesByItsCounterAndNests) {
  EXPECT_EQ(Y(21, With(kVector, "int64 n = {3}, int64[1] one = {1}, float sum = {0}"), R"(
    y = Loop(n, "") <body = outer (int64 i, bool go) => (go, float[1] r) {
      from = Sub(one, one)
      start = Add(from, i)
      end = Add(start, one)
      part = Slice(x, start, end)
      total = Loop(i, "", sum) <body = inner (int64 j, bool on, float v) => (on, w) {
        element = Gather(x, j)
        w = Add(v, element) }>
      r = Mul(part, total) }>)"),
            "f32[3,1] 0 2 9");
}

// Runs `body` n times. It maps a and b, which start as x and as its sum, to p and q.
std::string Carrying(std::string_view outputs, std::string_view body, int64_t count) {
  return Y(21, With(kVector, "int64[1] one = {1}, int64[1] far = {99}"),
           Format(R"(
    sum = ReduceSum(x)
    {} = Loop(n, "", x, sum) <body = step (i, go, a, b) => (go, p, q) {{ {} }}>)",
                  outputs, body),
           {"int64 n", Format("int64 n = {{{}}}", count)});
}

TEST(Loop, CarriedValuesMayGrowShrinkAndSwap) {
  constexpr std::string_view kGrow = "p = Concat<axis=0>(a, b) q = Add(b, b)";
  EXPECT_EQ(Carrying("y, z", kGrow, 3), "f32[6] 1 2 3 6 12 24");
  EXPECT_EQ(Carrying("y, z", kGrow, 0), "f32[3] 1 2 3");
  EXPECT_EQ(Carrying("y, z", "p = Slice(a, one, far) q = Neg(b)", 2), "f32[1] 3");
  EXPECT_EQ(Carrying("y, z", "p = Slice(a, one, far) q = Neg(b)", 5), "f32[0]");
  EXPECT_EQ(Carrying("z, y", "p = Identity(b) q = Neg(a)", 3), "f32[3] 1 2 3");
  // The second value is seen to grow only once the first does.
  EXPECT_EQ(
      Carrying("z, y", "p = Concat<axis=0>(a, a) h = Slice(a, one, far) q = Slice(h, one, far)", 2),
      "f32[4] 3 1 2 3");
}

TEST(Loop, StacksAPieceOfAValueThatGrows) {
  EXPECT_EQ(Y(21, With(kVector, "int64[1] last = {-1}, int64[1] far = {99}"), R"(
    z, y = Loop(n, "", x) <body = step (i, go, v) => (go, w, next) {
      end = Slice(v, last, far)
      next = Add(end, end)
      w = Concat<axis=0>(v, next) }>)",
              {"int64 n", "int64 n = {2}"}),
            "f32[2,1] 6 12");
}

TEST(Loop, ADeclarationFixesACarriedExtentThatDataDecides) {
  EXPECT_EQ(Y(21, "float[1,2] x = {1, 2}", R"(
    t = Loop(n, "", x) <body = step (i, go, v) => (go, float[1,2] w) { w = Reshape(v, shape) }>
    y = Squeeze(t))",
              {"int64 n, int64[2] shape", "int64 n = {2}, int64[2] shape = {1, 2}"}),
            "f32[2] 1 2");
}

TEST(Loop, RefusesACarriedValueWhoseRankChanges) {
  EXPECT_THAT(Carrying("y, z", "p = Unsqueeze(a, one) q = Neg(b)", 1),
              AllOf(StartsWith("refused"), HasSubstr("rank 1 and rank 2")));
}

TEST(Scan, FollowsAxesAndDirections) {
  const auto sums = [](std::string_view attributes, std::string_view values) {
    return Y(21, "float[2] zero = {0, 0}",
             Format(R"(
      z, y = Scan<num_scan_inputs=1, scan_input_axes=[-1], {}
                  body = b (sum, part) => (next, next) {{ next = Add(sum, part) }}>(zero, x))",
                    attributes),
             {"float[2,n] x", std::string(values)});
  };
  constexpr std::string_view kMatrix = "float[2,3] x = {1, 2, 3, 4, 5, 6}";
  EXPECT_EQ(sums("", kMatrix), "f32[3,2] 1 4 3 9 6 15");
  EXPECT_EQ(
      sums("scan_input_directions=[1], scan_output_directions=[1], scan_output_axes=[1],", kMatrix),
      "f32[2,3] 6 5 3 15 11 6");
  EXPECT_EQ(sums("scan_input_directions=[1],", "float[2,0] x = {}"), "f32[0,2]");
}

TEST(Scan, HasABatchAxisInOpset8) {
  EXPECT_EQ(Y(8, "float[2] first = {0, 10}, float[2,2] x = {1, 2, 3, 4}", R"(
    z, y = Scan<num_scan_inputs=1,
                body = b (sum, part) => (next, next) { next = Add(sum, part) }>("", first, x))"),
            "f32[2,2] 1 3 13 17");
}

constexpr std::string_view kFunctions = R"(
  <domain: "local", opset_import: ["" : 13]>
  Leak <slope: float = 0.5> (x, top) => (y) {
    t = LeakyRelu<alpha: float = @slope>(x)
    y = Clip(t, "", top) }
  <domain: "local", opset_import: ["" : 13, "local" : 1]>
  Twice <by> (x) => (y) {
    t = local.Leak<slope: float = @by>(x)
    y = local.Leak<slope: float = @by>(t) }
  <domain: "local", opset_import: ["local" : 1]>
  Forever (x) => (y) { y = local.Forever(x) }
  <domain: "local", opset_import: ["" : 13]>
  Peek (v) => (y) { y = Identity(x) })";

std::string Call(std::string_view nodes) {
  return Y(13, "float[2] x = {-8, 3}, float one = {1}", nodes, {}, kFunctions);
}

TEST(Functions, TakeAttributesDefaultsAndOptionalInputs) {
  EXPECT_EQ(Call("y = local.Leak(x, one)"), "f32[2] -4 1");
  EXPECT_EQ(Call("y = local.Twice<by=0.25>(x)"), "f32[2] -0.5 3");
  EXPECT_EQ(Call("y = local.Twice(x)"), "f32[2] -2 3");
}

TEST(Functions, RefuseWhatIsNotTheirs) {
  EXPECT_THAT(Call("y = local.Leak<alpha=1.0>(x)"),
              HasSubstr("attribute 'alpha' is not supported"));
  EXPECT_THAT(Call("y = local.Peek(one)"), HasSubstr("(Identity): 'x' is not an input"));
  EXPECT_THAT(Call("y = local.Forever(x)"), HasSubstr("nest more than"));
}

TEST(Functions, ThoseOfTheStandardFollowTheNode) {
  const std::string inputs = "float[2,2] x = {1, 2, 3, 4}, int64[2] t = {1, 0}";
  EXPECT_EQ(Y(22, inputs, "y = NegativeLogLikelihoodLoss(x, t)"), "f32[] -2.5");
  EXPECT_EQ(Y(22, inputs, "y = NegativeLogLikelihoodLoss<ignore_index=0>(x, t)"), "f32[] -2");
  EXPECT_THAT(Y(22, inputs, "y = NegativeLogLikelihoodLoss<foo=1>(x, t)"), HasSubstr("foo"));
  EXPECT_THAT(Y(22, inputs, R"(y = NegativeLogLikelihoodLoss<reduction="max">(x, t))"),
              HasSubstr("reduction 'max' is not supported"));
}

TEST(Functions, ADefinitionMayDependOnRanks) {
  EXPECT_EQ(Y(23, "float[1,1,1] c = {0}, float[1,1,1] s = {1}", "y = RotaryEmbedding(x, c, s)",
              {"float[1,h,1,2] x", "float[1,1,1,2] x = {3, 4}"}),
            "f32[1,1,1,2] -4 3");
}

TEST(NodeOrder, FollowsTheValuesThatNodesAndTheirBodiesRead) {
  EXPECT_EQ(Y(21, "float x = {2}, bool c = {1}", R"(
      y = If<then_branch = a () => (float t) { t = Neg(u) u = Mul(late, late) },
             else_branch = b () => (float e) { e = Identity(x) }>(c)
      late = Add(later, x)
      later = Abs(x))"),
            "f32[] -16");
  EXPECT_THAT(Y(21, "float x = {2}", "y = Add(x, z) z = Neg(y)"), HasSubstr("an earlier node"));
}

TEST(Functions, AttentionRunsAtAnyLength) {
  EXPECT_EQ(Y(23, "", "q = Sub(v, v) y = Attention<is_causal=1>(q, q, v)",
              {"float[b,1,n,1] v", "float[1,1,3,1] v = {3, 6, 9}"}),
            "f32[1,1,3,1] 3 4.5 6");
}

}  // namespace
}  // namespace granary
