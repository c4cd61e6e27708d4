// Links and runs plans whose steps need no kernel.

#include <random>

#include "compiler/link/link.h"
#include "ir/expr/arithmetic.h"
#include "ir/expr/text.h"
#include "support/file.h"
#include "support/testing.h"
#include "tools/model_io/loaded_model.h"

namespace granary {
namespace {

using enum Plan::Action;
using enum Plan::Space;
using testing::HasSubstr;

Expr Parse(std::string_view text) {
  TokenReader reader(text);
  return Ok(ReadExpr(reader));
}

Scalar ValueOf(const Expr& expr) {
  if (expr.operands().empty()) return expr.value();
  std::vector<Scalar> operands;
  for (const Expr& operand : expr.operands()) operands.push_back(ValueOf(operand));
  return Ok(Apply(expr.kind(), expr.operands().back().dtype(), operands));
}

Result<LoadedModel> LinkAndLoad(Plan plan) {
  const LinkInput input = {"net", Ok(TargetNamed("x86-64-v2")), std::move(plan)};
  const LinkedModel linked = GRANARY_TRY(Link(GRANARY_TRY(DecodeLinkInput(Encode(input)))));
  const std::filesystem::path folder = NewTestFolder();
  Ok(WriteFile(folder / "libnet.so", linked.shared_library));
  Ok(WriteFile(folder / "net.weights", WeightsFile({})));
  return LoadedModel::Load(folder, "net", 1);
}

// An empty tensor carries a number in its shape at no cost.
Plan::Port Carrier(std::string name, std::string_view extent) {
  return {std::move(name), DType::kU8, {0, Parse(extent)}};
}

TensorData Carrying(int64_t extent) { return {DType::kU8, {0, extent}}; }

TEST(StepsTest, FormulasMeanWhatExpressionsDo) {
  constexpr int64_t kOffset = 1000;  // Keeps the extents positive.
  std::mt19937 random(1);
  for (const std::string_view text :
       {"a - b * 3", "floor_div(a - 9, b - 20)", "floor_div(a - 9, b + 1)",
        "floor_mod(a - 9, b - 20)", "floor_mod(a - 9, b + 1)", "min(a, b) * max(a, 7)",
        "select(and(less(a, b), less_equal(5, a)), a, b)",
        "select(xor(or(equal(a, 3), equal(b, 4)), less(a, 9)), 1, 2)"}) {
    LoadedModel model =
        Ok(LinkAndLoad({.inputs = {Carrier("x", "a"), Carrier("y", "b")},
                        .outputs = {Carrier("z", Format("{} + {}", text, kOffset))}}));
    for (int trial = 0; trial < 200; ++trial) {
      const auto a = static_cast<int64_t>(random() % 20);
      const auto b = static_cast<int64_t>(random() % 20);
      const Scalar expected = ValueOf(Substitute(Parse(text), {{"a", a}, {"b", b}}));
      ASSERT_EQ(Ok(model.Run({Carrying(a), Carrying(b)})).at(0).shape.at(1) - kOffset,
                expected.integer)
          << text << " for " << a << ", " << b;
    }
  }
}

TEST(StepsTest, AnOutputsShapeIsKnownAheadThroughDerivedVariables) {
  // Without a kReserve, the output has memory only if its shape is known before the run.
  LoadedModel model =
      Ok(LinkAndLoad({.inputs = {Carrier("x", "n")},
                      .outputs = {{"y", DType::kU8, {Parse("more")}}},
                      .steps = {{kAssign, {}, {Parse("twice"), Parse("n * 2")}},
                                {kAssign, {}, {Parse("more"), Parse("twice + 1")}}}}));
  EXPECT_EQ(Ok(model.Run({Carrying(3)})).at(0).bytes.view.size(), 7);
}

TEST(StepsTest, AViewFollowsItsWholeFromRunToRun) {
  const Plan::Location whole{kBlock, 0};
  const Plan::Location view{kBlock, 1};
  const Expr n = Parse("n");
  LoadedModel model = Ok(LinkAndLoad({.inputs = {{"x", DType::kU8, {n}}},
                                      .outputs = {{"y", DType::kU8, {n - 1}}},
                                      .steps = {{kReserve, {whole}, {n}},
                                                {kView, {view, whole}, {1}},
                                                {kCopy, {{kInput, 0}, whole}, {n, 0}},
                                                {kCopy, {view, {kOutput, 0}}, {n - 1, 0}}},
                                      .block_count = 2}));
  for (const size_t size : {3, 100'000}) {
    const std::string rest(size, 'b');
    const TensorData x{DType::kU8, {std::ssize(rest) + 1}, SharedBytes::Own("a" + rest)};
    EXPECT_TRUE(Ok(model.Run({x})).at(0).bytes.view == rest);
  }
}

TEST(StepsTest, NoFormulaWrapsOrTraps) {
  LoadedModel model = Ok(LinkAndLoad(
      {.inputs = {Carrier("x", "n")},
       .outputs = {Carrier("y", "n * 3 - 6")},
       .steps = {{kRequire, {}, {Parse("less(floor_div(n * n, n), 9)")}, "the node"}}}));
  const auto run = [&](int64_t n) { return MessageOf(model.Run({Carrying(n)})); };
  const auto message = [](std::string_view problem, int64_t n) {
    return Format("a shape does not fit in the node: {}, given input 'x' of shape [0, n = {}]",
                  problem, n);
  };
  EXPECT_EQ(run(int64_t{1} << 32), message("an extent overflows", int64_t{1} << 32));
  EXPECT_EQ(run(0), message("an extent is divided by zero", 0));
  EXPECT_EQ(run(12), message("12 must be less than 9", 12));
  EXPECT_THAT(run(1), HasSubstr("output 'y' is not within 0 to"));
  EXPECT_THAT(run((int64_t{1} << 40) + 1), HasSubstr("input 0 'x' has shape [0, 1099511627777]"));
  EXPECT_THAT(run(-1), HasSubstr("has shape [0, -1], expected [0, n]"));
  EXPECT_EQ(Ok(model.Run({Carrying(8)})).at(0).shape.at(1), 18);
}

TEST(StepsTest, WhatABranchComputedIsComputedAgainAfterIt) {
  const Plan::Step check = {kRequire, {}, {Parse("less(n * 2, 10)")}, "check"};
  Plan::Step late = check;
  late.values = {Parse("less(n * 2, bound)")};
  LoadedModel model = Ok(
      LinkAndLoad({.inputs = {Carrier("x", "n"), {"c", DType::kBool}, {"bound", DType::kI64}},
                   .steps = {{.action = kIf, .arguments = {{kInput, 1}}, .bodies = {{check}, {}}},
                             {kBind, {{kInput, 2}}, {Parse("bound")}, "bind"},
                             late}}));
  const auto run = [&](int64_t n, uint8_t c, int64_t bound) {
    return model.Run({Carrying(n), TensorData::Of<uint8_t>(DType::kBool, {}, {c}),
                      TensorData::Of<int64_t>(DType::kI64, {}, {bound})});
  };
  EXPECT_TRUE(run(1, 1, 20));
  EXPECT_TRUE(run(7, 0, 20));
  EXPECT_THAT(MessageOf(run(7, 1, 20)), HasSubstr("14 must be less than 10"));
  EXPECT_THAT(MessageOf(run(15, 0, 20)), HasSubstr("n = 15] and bound = 20"));
  EXPECT_THAT(MessageOf(run(1, 0, -1)), HasSubstr("in bind: -1 is not within 0 to"));
}

TEST(StepsTest, RefusesAVariableThatOnlyOneBranchBinds) {
  const Plan::Step bind = {kBind, {{kInput, 0}}, {Parse("n")}};
  Plan plan = {.inputs = {{"x", DType::kI64}},
               .outputs = {Carrier("y", "n")},
               .steps = {{.action = kIf, .arguments = {{kInput, 0}}, .bodies = {{bind}, {}}}}};
  EXPECT_EQ(MessageOf(LinkAndLoad(plan)), "output 'y': the variable n has no value here");
  plan.steps[0].bodies[1] = {bind};
  EXPECT_TRUE(LinkAndLoad(plan));
}

TEST(StepsTest, RefusesAGpusControlFlowOnTheHostsMemory) {
  const Plan::Location scalar{kArena, 0};
  const Expr n = Parse("n");
  const std::vector<Plan::Steps> one_body(1);
  const Plan::Steps steps = {{kBind, {scalar}, {n}, "bind"},
                             {kIf, {scalar}, {}, "if", 0, std::vector<Plan::Steps>(2)},
                             {kScan, {scalar}, {n, Parse("2")}, "scan", 0, one_body},
                             {kWhile, {{kDeviceArena, 0}, scalar}, {n}, "while", 0, one_body}};
  for (const Plan::Step& step : steps) {
    LinkInput input = {.name = "net", .target = Ok(TargetNamed("cuda:sm_80"))};
    input.plan.arena_bytes = input.plan.device_arena_bytes = Plan::kAlignment;
    input.plan.steps.push_back(step);
    EXPECT_EQ(MessageOf(Link(input)), step.origin + ": an argument is on the wrong device");
  }
}

TEST(StepsTest, ALackOfMemoryNamesTheNodeAndLeavesTheContextUsable) {
  LoadedModel model =
      Ok(LinkAndLoad({.inputs = {Carrier("x", "n")},
                      .steps = {{kReserve, {{kBlock, 0}}, {Parse("n * 256")}, "big"}},
                      .block_count = 1}));
  EXPECT_THAT(MessageOf(model.Run({Carrying(int64_t{1} << 40)})),
              HasSubstr("big: cannot allocate"));
  EXPECT_TRUE(model.Run({Carrying(100)}));
}

}  // namespace
}  // namespace granary
