// Tests each graph pass alone. compiler/pipeline tests them together, and on random graphs.

#include <ranges>
#include <string>

#include "compiler/lower/evaluate.h"
#include "compiler/passes/flatten_rows.h"
#include "compiler/passes/fold_constants.h"
#include "compiler/passes/merge_common_subexpressions.h"
#include "compiler/passes/narrow_contractions.h"
#include "compiler/passes/recognize_attention.h"
#include "compiler/passes/recognize_gelu.h"
#include "compiler/passes/recognize_norms.h"
#include "compiler/passes/remove_dead_code.h"
#include "compiler/passes/roundings.h"
#include "compiler/passes/simplify_views.h"
#include "compiler/passes/sink_transposes.h"
#include "ir/graph/text.h"
#include "support/testing.h"
#include "tests/support/pass_testing.h"
#include "tests/support/random_graph.h"

namespace granary {
namespace {

TEST(RemoveDeadCode, KeepsParameters) {
  const Function function = RemoveDeadCode(Parse(R"(
      %unused = parameter {dtype=f32, shape=[2]}
      %dead = neg %unused
      %x = parameter {dtype=f32, shape=[3]}
      %y = abs %x
      return %y)"));
  EXPECT_EQ(Print(function), Print(Parse(R"(
      %unused = parameter {dtype=f32, shape=[2]}
      %x = parameter {dtype=f32, shape=[3]}
      %y = abs %x
      return %y)")));
}

TEST(FoldConstants, FoldsSmallChains) {
  ExpectRewrite(FoldConstants, "", R"(
      %i = iota {shape=[3]}
      %c = constant i64[] [5]
      %y = mul %i, %c
      return %y)",
                R"(
      %y = constant i64[3] [0, 5, 10]
      return %y)");
}

TEST(FoldConstants, LeavesWeightsFaultsAndLargeValues) {
  ExpectKept(FoldConstants, "", R"(
      %w = weight f32[]
      %negated = neg %w
      %zero = constant i64[] [0]
      %fault = div %zero, %zero
      %large = iota {shape=[1000000]}
      return %negated, %fault, %large)");
}

TEST(MergeCommonSubexpressions, MergesConstantsButNoWeights) {
  ExpectRewrite(MergeCommonSubexpressions, R"(
      %x = parameter {dtype=f32, shape=[2]}
      %c = constant f32[] [0]
      %a = add %x, %c
      %minus_zero = constant f32[] [-0.0]
      %w = weight f32[]
      %v = weight f32[])",
                R"(
      %d = constant f32[] [0]
      %b = add %x, %d
      return %a, %b, %minus_zero, %w, %v)",
                "return %a, %a, %minus_zero, %w, %v");
}

TEST(SimplifyViews, MergesTransposesAcrossReshapes) {
  ExpectRewrite(SimplifyViews, "%x = parameter {dtype=f32, shape=[1, 8, 3, 4]}", R"(
      %a = transpose %x {axes=[0, 2, 1, 3]}
      %b = reshape %a {shape=[3, 8, 4]}
      %c = transpose %b {axes=[0, 2, 1]}
      %d = cast %c {dtype=f32}
      %y = reshape %d {shape=[1, 3, 4, 8]}
      return %y)",
                R"(
      %y = transpose %x {axes=[0, 2, 3, 1]}
      return %y)");
}

TEST(SimplifyViews, BroadcastsLastOrNever) {
  ExpectRewrite(SimplifyViews, R"(
      %x = parameter {dtype=f32, shape=[4, 3]}
      %mask = parameter {dtype=bool, shape=[3]})",
                R"(
      %wide = broadcast %mask {shape=[4, 3]}
      %number = cast %wide {dtype=f32}
      %y = add %x, %number
      return %y)",
                R"(
      %number = cast %mask {dtype=f32}
      %y = add %x, %number
      return %y)");
}

TEST(SimplifyViews, SlicesAtAConstantIndexThatIsInRange) {
  const std::string x = "%x = parameter {dtype=f32, shape=[3, 4]}\n";
  const std::string gather = "%y = gather %x, %i\nreturn %y";
  ExpectRewrite(SimplifyViews, x + "%i = constant i64[] [-1]", gather, R"(
      %row = slice %x {shape=[1, 4], starts=[2, 0], steps=[1, 1]}
      %y = reshape %row {shape=[4]}
      return %y)");
  ExpectKept(SimplifyViews, x + "%i = constant i64[] [3]", gather);
}

TEST(ReshapeUnitTransposes, KeepsRealTransposes) {
  ExpectRewrite(ReshapeUnitTransposes, R"(
      %x = parameter {dtype=f32, shape=[5, 1, 4]}
      %real = transpose %x {axes=[2, 1, 0]})",
                R"(
      %free = transpose %x {axes=[1, 0, 2]}
      return %real, %free)",
                R"(
      %free = reshape %x {shape=[1, 5, 4]}
      return %real, %free)");
}

TEST(SinkTransposes, StaysChannelsLast) {
  ExpectRewrite(SinkTransposes, R"(
      %x = parameter {dtype=f32, shape=[1, 5, 6, 3]}
      %bias = weight f32[3, 1, 1]
      %zero = constant f32[] [0])",
                R"(
      %first = transpose %x {axes=[0, 3, 1, 2]}
      %a = add %first, %bias
      %b = pad %a, %zero {before=[0, 0, 1, 0], after=[0, 0, 0, 2]}
      %c = concat %b, %b {axis=1}
      %d = reduce_sum %c {axes=[1, 2]}
      %y = transpose %d {axes=[0, 2, 3, 1]}
      return %y)",
                R"(
      %ranked = reshape %bias {shape=[1, 3, 1, 1]}
      %last = transpose %ranked {axes=[0, 2, 3, 1]}
      %a = add %x, %last
      %b = pad %a, %zero {before=[0, 1, 0, 0], after=[0, 0, 2, 0]}
      %c = concat %b, %b {axis=3}
      %y = reduce_sum %c {axes=[1, 3]}
      return %y)");
}

TEST(SinkTransposes, PassesABroadcastThatIsDecidedAtRunTime) {
  ExpectRewrite(SinkTransposes, "%x = parameter {dtype=f32, shape=[n, 3]}", R"(
      %first = transpose %x {axes=[1, 0]}
      %wide = broadcast %first {shape=[3, m]}
      %y = transpose %wide {axes=[1, 0]}
      return %y)",
                R"(
      %y = broadcast %x {shape=[m, 3]}
      return %y)");
}

TEST(SinkTransposes, SpellsOutAnInstanceNormOfChannelsThatAreLast) {
  const Function norm = Parse(R"(
      %x = parameter {dtype=f32, shape=[2, 5, 6, 3]}
      %first = transpose %x {axes=[0, 3, 1, 2]}
      %normal = layer_norm %first {axis=2, epsilon=0.01}
      %y = transpose %normal {axes=[0, 2, 3, 1]}
      return %y)");
  const Function sunk = SinkTransposes(norm);
  EXPECT_FALSE(std::ranges::contains(sunk.nodes, Op::kTranspose, &Node::op));
  std::mt19937 random(1);
  const std::vector images{RandomFloats({2, 5, 6, 3}, random)};
  EXPECT_LT(Difference(Ok(Evaluate(norm, images))[0], Ok(Evaluate(sunk, images))[0]), 1e-6);
}

TEST(SinkTransposes, LeavesACacheInItsLayout) {
  ExpectKept(SinkTransposes, R"(
      %past = parameter {dtype=f32, shape=[2, n, 4]}
      %keys = parameter {dtype=f32, shape=[m, 2, 4]})",
             R"(
      %heads = transpose %keys {axes=[1, 0, 2]}
      %present = concat %past, %heads {axis=1}
      return %present)");
}

constexpr auto kHalves = R"(
    %x = parameter {dtype=f32, shape=[2, 3]}
    %past = parameter {dtype=f16, shape=[1, 3]}
    %rounded = cast %x {dtype=f16, is_implicit=true})";

TEST(SkipRoundings, CarriesTheUnroundedValueThroughDataMovement) {
  ExpectRewrite(SkipRoundings, kHalves, R"(
      %present = concat %past, %rounded
      %y = cast %present {dtype=f32}
      return %y, %present)",
                R"(
      %wide_past = cast %past {dtype=f32}
      %y = concat %wide_past, %x
      %narrow = cast %x {dtype=f16}
      %present = concat %past, %narrow
      return %y, %present)");
}

TEST(SkipRoundings, KeepsTheModelsOwnCasts) {
  ExpectKept(SkipRoundings, "%x = parameter {dtype=f32, shape=[2]}",
             "%own = cast %x {dtype=f16}  %y = cast %own {dtype=f32}  return %y");
  ExpectRewrite(SkipRoundings, kHalves, "%y = cast %rounded {dtype=i32}  return %y",
                "%narrow = cast %x {dtype=f16}  %y = cast %narrow {dtype=i32}  return %y");
}

TEST(FlattenRows, FlattensTheEpilogueToo) {
  ExpectRewrite(FlattenRows, R"(
      %x = parameter {dtype=f32, shape=[2, 5, 3]}
      %w = weight f32[3, 3])",
                R"(
      %product = matmul %x, %w
      %y = add %product, %x
      return %y)",
                R"(
      %rows = reshape %x {shape=[10, 3]}
      %product = matmul %rows, %w
      %same_rows = reshape %x {shape=[10, 3]}
      %sum = add %product, %same_rows
      %y = reshape %sum {shape=[2, 5, 3]}
      return %y)");
}

constexpr auto kGeluSources = R"(
    %x = parameter {dtype=f32, shape=[4]}
    %one = constant f32[] [1]
    %half = constant f32[] [0.5]
    %three = constant f32[] [3]
    %outer = constant f32[] [0.7978846]
    %inner = constant f32[] [0.044715])";
constexpr auto kGeluEnd = R"(
    %gate = add %curve, %one
    %product = mul %x, %gate
    %y = mul %product, %half
    return %y)";

std::string ErfGelu(std::string_view divisor) {
  return Format(R"(
      %divisor = constant f32[] [{}]
      %scaled = div %x, %divisor
      %curve = erf %scaled{})",
                divisor, kGeluEnd);
}

TEST(RecognizeGelu, ChecksCoefficients) {
  ExpectRewrite(RecognizeGelu, kGeluSources, ErfGelu("1.4142135"), "%y = gelu %x\nreturn %y");
  ExpectKept(RecognizeGelu, kGeluSources, ErfGelu("1.414"));
}

TEST(RecognizeGelu, ReadsCoefficientsThatAreWeights) {
  Function function = Parse(kGeluSources + ErfGelu("1.4142135"));
  for (Node& node : function.nodes) {
    if (node.op == Op::kConstant) node.op = Op::kWeight;
  }
  EXPECT_EQ(RecognizeGelu(function).nodes.back().op, Op::kGelu);
}

TEST(RecognizeGelu, FindsBothFormsOfTheApproximation) {
  for (const std::string argument : {R"(
      %cube = pow %x, %three
      %term = mul %inner, %cube
      %sum = add %x, %term
      %argument = mul %outer, %sum)",
                                     R"(
      %linear = mul %x, %outer
      %small = mul %inner, %x
      %term = mul %small, %x
      %sum = add %one, %term
      %argument = mul %linear, %sum)"}) {
    ExpectRewrite(RecognizeGelu, kGeluSources, argument + "\n%curve = tanh %argument" + kGeluEnd,
                  "%y = gelu_tanh %x\nreturn %y");
  }
}

TEST(RecognizeNorms, NeedsTrueMeans) {
  const std::string x = "%x = parameter {dtype=f32, shape=[2, 4]}\n";
  const std::string decomposed = R"(
      %sum = reduce_sum %x {axes=[1]}
      %mean = div %sum, %count
      %centered = sub %x, %mean
      %two = constant f32[] [2]
      %squares = pow %centered, %two
      %total = reduce_sum %squares {axes=[1]}
      %variance = div %total, %count
      %epsilon = constant f32[] [0.125]
      %safe = add %variance, %epsilon
      %deviation = sqrt %safe
      %y = div %centered, %deviation
      return %y)";
  ExpectRewrite(RecognizeNorms, x + "%count = constant f32[] [4]", decomposed,
                "%y = layer_norm %x {axis=1, epsilon=0.125}\nreturn %y");
  ExpectKept(RecognizeNorms, x + "%count = constant f32[] [3]", decomposed);
}

// Appends a rounding to each line of a function that has one node on each line.
std::string WithRoundings(std::string_view nodes, bool is_implicit) {
  std::string text;
  for (const auto line : std::views::split(nodes, '\n')) {
    const std::string_view node(line);
    const std::string_view name = node.substr(0, node.find(' '));
    text += Format(
        "{0}_wide{1}\n{0}_narrow = cast {0}_wide {{dtype=f16, is_implicit={2}}}\n"
        "{0} = cast {0}_narrow {{dtype=f32}}\n",
        name, node.substr(name.size()), is_implicit);
  }
  return text;
}

TEST(RecognizeNorms, LooksThroughImplicitRoundingsOnly) {
  const std::string sources = R"(
      %x = parameter {dtype=f32, shape=[2, 4]}
      %small = constant f16[] [0.125]
      %epsilon = cast %small {dtype=f32}
      %power = constant f32[] [-0.5])";
  constexpr std::string_view kFactor =
      "%squares = mul %c, %c\n%square = reduce_mean %squares {axes=[1]}\n"
      "%safe = add %square, %epsilon\n%factor = pow %safe, %power";
  const std::string end = "%y = mul %c, %factor  return %y";
  for (const auto& [centered, norm] :
       {std::pair("%mean = reduce_mean %x {axes=[1]}\n%c = sub %x, %mean", "layer_norm %x"),
        std::pair("%c = neg %x", "rms_norm %c")}) {
    const std::string start = WithRoundings(centered, true);
    ExpectRewrite(RecognizeNorms, sources, start + WithRoundings(kFactor, true) + end,
                  Format("{}%y = {} {{axis=1, epsilon=0.125}}  return %y", start, norm));
    ExpectKept(RecognizeNorms, sources, start + WithRoundings(kFactor, false) + end);
  }
}

TEST(RecognizeAttention, LooksThroughImplicitRoundingsOnly) {
  const std::string sources = "%q = parameter {dtype=f32, shape=[4, 4]}";
  constexpr std::string_view kStart = "%scores = matmul %q, %q\n%p = softmax %scores {axis=1}";
  const std::string end = "%y = matmul %p, %q  return %y";
  ExpectRewrite(RecognizeAttention, sources, WithRoundings(kStart, true) + end,
                "%y = attention %q, %q, %q  return %y");
  ExpectKept(RecognizeAttention, sources, WithRoundings(kStart, false) + end);
}

TEST(RecognizeAttention, KeepsTheScaleAndTheGuard) {
  const std::string sources = R"(
      %q = parameter {dtype=f32, shape=[2, 5, 4]}
      %k = parameter {dtype=f32, shape=[2, 4, 6]}
      %v = parameter {dtype=f32, shape=[2, 6, 3]}
      %mask = parameter {dtype=f32, shape=[6]}
      %scale = weight f32[]
      )";
  const std::string decomposed = R"(
      %scores = matmul %q, %k
      %scaled = div %scores, %scale
      %logits = add %scaled, %mask
      %p = softmax %logits {axis=2}
      %bad = is_nan %p
      %safe = select %bad, %fill, %p
      %y = matmul %safe, %v
      return %y)";
  ExpectRewrite(RecognizeAttention, sources + "%fill = constant f32[] [0]", decomposed, R"(
      %one = constant f32[] [1]
      %factor = div %one, %scale
      %y = attention %q, %k, %v, %mask, %factor {is_scaled=true, zeroes_nan=true}
      return %y)");
  ExpectKept(RecognizeAttention, sources + "%fill = constant f32[] [1]", decomposed);
}

TEST(RecognizeAttention, LooksThroughReshapesOfTheBatch) {
  ExpectRewrite(RecognizeAttention, R"(
      %q = parameter {dtype=f32, shape=[6, 5, 4]}
      %k = parameter {dtype=f32, shape=[6, 4, 7]}
      %v = parameter {dtype=f32, shape=[6, 7, 3]}
      %bias = parameter {dtype=f32, shape=[2, 1, 1, 7]})",
                R"(
      %scores = matmul %q, %k
      %heads = reshape %scores {shape=[2, 3, 5, 7]}
      %biased = add %heads, %bias
      %logits = reshape %biased {shape=[6, 5, 7]}
      %p = softmax %logits {axis=2}
      %y = matmul %p, %v
      return %y)",
                R"(
      %wide = broadcast %bias {shape=[2, 3, 1, 7]}
      %merged = reshape %wide {shape=[6, 1, 7]}
      %y = attention %q, %k, %v, %merged
      return %y)");
}

TEST(RecognizeAttention, TakesACapAMaskAndSharedKeys) {
  const std::string sources = R"(
      %q = parameter {dtype=f32, shape=[2, 5, 4]}
      %k = parameter {dtype=f32, shape=[1, 4, 6]}
      %v = parameter {dtype=f32, shape=[2, 6, 3]}
      %x = parameter {dtype=f32, shape=[5, 6]}
      %bias = parameter {dtype=f32, shape=[6]}
      %hidden = less %x, %bias
      %fill = constant f32[] [-3]
      %cap = constant f32[] [2]
      )";
  const std::string start = R"(
      %scores = matmul %q, %k
      %ratio = div %scores, %cap
      %curve = tanh %ratio
      %capped = mul %curve, %cap
      %masked = select %hidden, %fill, %capped
      )";
  const std::string end = "%p = softmax %logits {axis=2}  %y = matmul %p, %v  return %y";
  ExpectRewrite(RecognizeAttention, sources, start + "%logits = add %masked, %bias\n" + end, R"(
      %keys = broadcast %k {shape=[2, 4, 6]}
      %mask = not %hidden
      %biased = add %fill, %bias
      %y = attention %q, %keys, %v, %bias, %mask, %biased {has_mask=true, softcap=2}
      return %y)");
  ExpectKept(RecognizeAttention, sources, start + "%logits = mul %masked, %cap\n" + end);
}

TEST(NarrowContractions, LooksThroughViewsForFactorsOfOneType) {
  const std::string sources = R"(
    %a = parameter {dtype=f16, shape=[4, 4]}  %wide_a = cast %a {dtype=f32}
    %b = parameter {dtype=bf16, shape=[4, 4]}  %wide_b = cast %b {dtype=f32})";
  ExpectRewrite(NarrowContractions, sources,
                "%t = transpose %wide_a {axes=[1, 0]}  %y = matmul %wide_a, %t  return %y",
                "%t = transpose %a {axes=[1, 0]}  %y = matmul %a, %t  return %y");
  ExpectRewrite(NarrowContractions, sources,
                "%y = attention %wide_a, %wide_a, %wide_a, %wide_b  return %y",
                "%y = attention %a, %a, %a, %wide_b  return %y");
  ExpectKept(NarrowContractions, sources,
             "%q = mul %wide_a, %wide_b  %y = attention %q, %wide_a, %wide_a  return %y");
  ExpectKept(NarrowContractions, sources, "%y = matmul %wide_a, %wide_b  return %y");
}

}  // namespace
}  // namespace granary
