// Tests the optimisation passes together, on graphs with symbolic extents and effects.

#include <string>
#include <utility>

#include "compiler/pipeline/pipeline.h"
#include "tests/support/pass_testing.h"

namespace granary {
namespace {

Function AllPasses(Function function) {
  return Optimize(std::move(function), CpuTargets().front());
}

TEST(OptimizeSymbolic, CancelsTransposesAcrossReshapes) {
  ExpectRewrite(AllPasses, "%x = parameter {dtype=f32, shape=[n, m, 3, 4]}", R"(
      %a = transpose %x {axes=[2, 3, 0, 1]}
      %b = reshape %a {shape=[12, n * m]}
      %c = neg %b
      %y = transpose %c {axes=[1, 0]}
      return %y)",
                R"(
      %rows = reshape %x {shape=[m * n, 12]}
      %y = neg %rows
      return %y)");
}

TEST(OptimizeSymbolic, KeepsATransposeBeforeAReshapeThatMayMixItsAxes) {
  ExpectKept(AllPasses, "%x = parameter {dtype=f32, shape=[n, m]}", R"(
      %a = transpose %x {axes=[1, 0]}
      %y = reshape %a {shape=[n, m]}
      return %y)");
}

TEST(OptimizeSymbolic, KeepsOnlyThePartOfABroadcastThatIsDecidedAtRunTime) {
  ExpectRewrite(AllPasses, R"(
      %x = parameter {dtype=f32, shape=[n, m]}
      %row = parameter {dtype=f32, shape=[k]})",
                R"(
      %wide = broadcast %row {shape=[n, m]}
      %y = add %x, %wide
      return %y)",
                R"(
      %expanded = broadcast %row {shape=[m]}
      %y = add %x, %expanded
      return %y)");
}

TEST(OptimizeSymbolic, DividesNoIntegerThatAnEmptyBroadcastLeavesOut) {
  ExpectKept(AllPasses, "%i = parameter {dtype=i64, shape=[1]}", R"(
      %wide = broadcast %i {shape=[n]}
      %y = div %wide, %wide
      return %y)");
}

TEST(OptimizeSymbolic, KeepsTheCheckOfAnIndexIntoAnAxisThatMayBeEmpty) {
  ExpectKept(AllPasses, "%x = parameter {dtype=f32, shape=[n, 4]}", R"(
      %first = constant i64[] [0]
      %y = gather %x, %first
      return %y)");
}

TEST(OptimizeSymbolic, FoldsOnlyWhatMentionsNoVariable) {
  ExpectRewrite(AllPasses, R"(
      %table = constant i64[3] [5, 6, 7]
      %picked = slice %table {shape=[1], starts=[n], steps=[1]}
      %open = integers {values=[n, 2]})",
                R"(
      %known = integers {values=[1, 2]}
      return %picked, %open, %known)",
                R"(
      %known = constant i64[2] [1, 2]
      return %picked, %open, %known)");
}

TEST(OptimizeSymbolic, FlattensRows) {
  ExpectRewrite(AllPasses, R"(
      %x = parameter {dtype=f32, shape=[n, m, 3]}
      %w = weight f32[3, 4])",
                "%y = matmul %x, %w\nreturn %y", R"(
      %rows = reshape %x {shape=[m * n, 3]}
      %product = matmul %rows, %w
      %y = reshape %product {shape=[n, m, 4]}
      return %y)");
}

TEST(OptimizeSymbolic, RecognizesALayerNormOnlyIfItDividesByTheExtent) {
  const std::string x = "%x = parameter {dtype=f32, shape=[n, m]}\n";
  const std::string decomposed = R"(
      %count = cast %extent {dtype=f32}
      %sum = reduce_sum %x {axes=[1]}
      %mean = div %sum, %count
      %centered = sub %x, %mean
      %squares = mul %centered, %centered
      %total = reduce_sum %squares {axes=[1]}
      %variance = div %total, %count
      %epsilon = constant f32[] [0.125]
      %safe = add %variance, %epsilon
      %deviation = sqrt %safe
      %y = div %centered, %deviation
      return %y)";
  ExpectRewrite(AllPasses, x + "%extent = integers {values=[m]}", decomposed,
                "%y = layer_norm %x {axis=1, epsilon=0.125}\nreturn %y");
  ExpectKept(AllPasses, x + "%extent = integers {values=[n]}", decomposed);
}

TEST(OptimizeSymbolic, RecognizesAttentionWhoseMaskIsBroadcastAtRunTime) {
  ExpectRewrite(AllPasses, R"(
      %q = parameter {dtype=f32, shape=[2, m, 4]}
      %k = parameter {dtype=f32, shape=[2, 4, n]}
      %v = parameter {dtype=f32, shape=[2, n, 3]}
      %mask = parameter {dtype=f32, shape=[total]})",
                R"(
      %scores = matmul %q, %k
      %wide = broadcast %mask {shape=[2, m, n]}
      %logits = add %scores, %wide
      %p = softmax %logits {axis=2}
      %y = matmul %p, %v
      return %y)",
                R"(
      %expanded = broadcast %mask {shape=[n]}
      %y = attention %q, %k, %v, %expanded
      return %y)");
}

TEST(OptimizeEffects, KeepsUnusedEffectsInOrderAndChecksEachConditionOnce) {
  ExpectRewrite(AllPasses, R"(
      %count = parameter {dtype=i64}
      %x = parameter {dtype=f32, shape=[n]}
      %first = require {values=[less_equal(1, n)]}
      %bound = bind %count {shape=[k]})",
                R"(
      %again = require {values=[less_equal(1, n)]}
      %partly = require {values=[less_equal(1, n), less_equal(k, n)]}
      return %x)",
                R"(
      %partly = require {values=[less_equal(k, n)]}
      return %x)");
}

TEST(OptimizeEffects, OptimizesBodiesAndMergesNoBranches) {
  const auto branch = [](std::string_view name, std::string_view then) {
    return Format(R"(
        %{0}_all = if %condition, %x func {{
          %x = parameter {{dtype=f32, shape=[n, 2]}}
          {1}
        }} func {{
          %x = parameter {{dtype=f32, shape=[n, 2]}}
          return %x
        }}
        %{0} = field %{0}_all)",
                  name, then);
  };
  const std::string negates = "%y = neg %x\nreturn %y";
  const std::string transposes = R"(
      %a = transpose %x {axes=[1, 0]}
      %b = abs %a
      %y = transpose %b {axes=[1, 0]}
      return %y)";
  ExpectRewrite(AllPasses,
                R"(
      %condition = parameter {dtype=bool}
      %x = parameter {dtype=f32, shape=[n, 2]})" +
                    branch("a", negates),
                branch("b", transposes) + "\nreturn %a, %b",
                branch("b", "%y = abs %x\nreturn %y") + "\nreturn %a, %b");
}

}  // namespace
}  // namespace granary
