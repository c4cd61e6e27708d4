// Tests the planner together with lifting, partitioning and fusion, which prepare its input.

#include "compiler/plan/plan_model.h"

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "compiler/pipeline/pipeline.h"
#include "ir/graph/text.h"
#include "ir/plan/text.h"
#include "support/testing.h"
#include "tests/support/random_graph.h"

namespace granary {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

Result<PlannedModel> PlanFor(const Function& function) {
  const std::vector<std::string> names(function.results.size(), "y");
  return PlanGraph(function, names, Ok(TargetNamed("x86-64-v3")));
}

Result<PlannedModel> PlanFor(const std::string& body) {
  return PlanFor(Ok(ParseFunction("func {" + body + "\n}")));
}

// Describes a model without control flow, leaving out its names and its weights' values.
std::string Summarize(PlannedModel model) {
  for (Plan::Port& input : model.plan.inputs) input.name.clear();
  for (Plan::Step& step : model.plan.setup_steps) step.origin.clear();
  for (Plan::Step& step : model.plan.steps) step.origin.clear();
  std::string text = Describe(model.weights);
  for (const PlannedKernel& kernel : model.kernels) text += kernel.encoding + Print(kernel.variant);
  return text + Print(model.plan);
}

TEST(PlanModel, LiftsWhatCannotBeStoredIntoSetup) {
  const PlannedModel model = Ok(PlanFor(R"(
      %x = parameter {dtype=f32, shape=[8]} "x"
      %w = weight f32[8]
      %stored = sqrt %w
      %derived = exp %stored
      %y = add %x, %derived
      return %y)"));
  EXPECT_EQ(Describe(model.weights), "0: f32[8]\n");
  EXPECT_EQ(model.weights.source[model.weights.tensors[0].value].op, Op::kSqrt);
  ASSERT_THAT(model.plan.setup_steps, SizeIs(1));
  ASSERT_THAT(model.plan.steps, SizeIs(1));
  using enum Plan::Space;
  using Locations = std::vector<Plan::Location>;
  EXPECT_EQ(model.plan.setup_steps[0].arguments, (Locations{{kWeights, 0}, {kDerived, 0}}));
  EXPECT_EQ(model.plan.steps[0].arguments, (Locations{{kInput, 0}, {kDerived, 0}, {kOutput, 0}}));
  EXPECT_EQ(model.plan.inputs[0].name, "x");
}

TEST(PlanModel, StoresNoBroadcast) {
  const PlannedModel model = Ok(PlanFor(R"(
      %x = parameter {dtype=f32, shape=[1024, 1024]}
      %row = weight f32[1024]
      %column = weight f32[1024, 1]
      %wide = broadcast %row {shape=[1024, 1024]}
      %table = mul %row, %column
      %y = concat %x, %wide, %table
      return %y)"));
  EXPECT_EQ(model.plan.weights_bytes, 2 * 4096);
  EXPECT_EQ(model.plan.derived_bytes, 1024 * 4096);
}

TEST(PlanModel, KeepsNoMaskForALongSequence) {
  const PlannedModel model = Ok(PlanFor(R"(
      %q = parameter {dtype=f32, shape=[16384, 8]}
      %k = transpose %q {axes=[1, 0]}
      %keys = iota {shape=[16384]}
      %queries = reshape %keys {shape=[16384, 1]}
      %mask = less_equal %keys, %queries
      %fill = constant f32[] [-inf]
      %y = attention %q, %k, %q, %mask, %fill {has_mask=true}
      return %y)"));
  EXPECT_THAT(model.plan.steps, SizeIs(1));
  EXPECT_LT(model.plan.derived_bytes, 1 << 20);
}

TEST(PlanModel, SharesKernelsWhetherOrNotEqualWeightsWereMerged) {
  const PlannedModel model = Ok(PlanFor(R"(
      %x = parameter {dtype=f32, shape=[8]}
      %w = weight f32[8]
      %v = weight f32[8]
      %a = mul %x, %w
      %merged = add %a, %w
      %b = mul %x, %w
      %apart = add %b, %v
      return %merged, %apart)"));
  EXPECT_THAT(model.plan.steps, SizeIs(2));
  EXPECT_THAT(model.kernels, SizeIs(1));
  EXPECT_THAT(model.weights.tensors, SizeIs(2));
}

TEST(PlanModel, GathersFromThePanelsOfATiedEmbedding) {
  const PlannedModel model = Ok(PlanFor(R"(
      %tokens = parameter {dtype=i64, shape=[n]}
      %table = weight f32[960, 64]
      %x = gather %table, %tokens
      %turned = transpose %table {axes=[1, 0]}
      %y = matmul %x, %turned
      return %y)"));
  EXPECT_THAT(model.plan.setup_steps, IsEmpty());
  ASSERT_THAT(model.weights.tensors, SizeIs(1));
  const int64_t width = model.weights.tensors[0].layout.panels().width;
  EXPECT_GT(width, 0);
  ASSERT_THAT(model.kernels, SizeIs(2));
  EXPECT_THAT(model.kernels[0].variant.panels, Contains(Panels{width}));
}

TEST(PlanModel, GathersFromAProductsWeightInsteadOfItsTranspose) {
  const PlannedModel model = Ok(PlanFor(R"(
      %tokens = parameter {dtype=i64, shape=[n]}
      %w = weight f32[64, 960]
      %table = transpose %w {axes=[1, 0]}
      %x = gather %table, %tokens
      %y = matmul %x, %w
      return %y)"));
  EXPECT_THAT(model.plan.setup_steps, IsEmpty());
  EXPECT_THAT(model.weights.tensors, SizeIs(1));
}

// A function whose two branches multiply one row, and many, by a weight of their own.
Function TwoProducts(bool share_weight) {
  Function function = Ok(ParseFunction(R"(func {
      %c = parameter {dtype=bool, shape=[]}
      %x = parameter {dtype=f32, shape=[96, 64]}
      %either = if %c, %x func {
        %x = parameter {dtype=f32, shape=[96, 64]}
        %w = weight f32[64, 192]
        %all = matmul %x, %w
        %y = reduce_max %all {axes=[0]}
        return %y
      } func {
        %x = parameter {dtype=f32, shape=[96, 64]}
        %w = weight f32[64, 192]
        %row = reduce_max %x {axes=[0]}
        %y = matmul %row, %w
        return %y
      }
      %y = field %either {index=0}
      return %y
  })"));
  auto& bodies = function.nodes[2].bodies;
  Function second = *bodies[1];
  if (share_weight) second.nodes[1] = bodies[0]->nodes[1];
  bodies[1] = std::make_shared<const Function>(std::move(second));
  return function;
}

TEST(PlanModel, StoresOnceWhatBothBranchesUseButMergesNoEqualWeights) {
  const PlannedModel shared = Ok(PlanFor(TwoProducts(/*share_weight=*/true)));
  EXPECT_EQ(shared.plan.weights_bytes, 64 * 192 * 4);
  EXPECT_EQ(shared.plan.derived_bytes, 0);
  EXPECT_GT(shared.weights.tensors.at(0).layout.panels().width, 0);
  EXPECT_THAT(Ok(PlanFor(TwoProducts(/*share_weight=*/false))).weights.tensors, SizeIs(2));
}

TEST(PlanModel, DerivesASecondFormOfAWeightAtLoad) {
  const PlannedModel model = Ok(PlanFor(R"(
      %x = parameter {dtype=f32, shape=[8, 96]}
      %w = weight f32[96, 48]
      %code = matmul %x, %w
      %turned = transpose %w {axes=[1, 0]}
      %y = matmul %code, %turned
      return %y)"));
  EXPECT_EQ(model.plan.weights_bytes, 96 * 48 * 4);
  EXPECT_EQ(model.plan.derived_bytes, 96 * 48 * 4);
}

TEST(PlanModel, TransformsAndPacksAWinogradFilterAtLoad) {
  const PlannedModel model = Ok(PlanFor(R"(
      %x = parameter {dtype=f32, shape=[1, 56, 56, 64]}
      %w = weight f32[3, 3, 64, 64]
      %y = conv %x, %w {steps=[1, 1], dilations=[1, 1], before=[1, 1], after=[1, 1]}
      return %y)"));
  constexpr int64_t kFilterBytes = int64_t{9} * 64 * 64 * 4;
  constexpr int64_t kTransformBytes = int64_t{36} * 9 * 8;  // The filter's transform, in f64.
  EXPECT_LT(model.plan.weights_bytes, kFilterBytes + kTransformBytes + 1024);
  EXPECT_GE(model.plan.derived_bytes, 4 * kFilterBytes);
  const auto packs_derived = [&](const Plan::Step& step) {
    return step.action == Plan::Action::kCall && step.arguments[1].space == Plan::Space::kDerived &&
           model.kernels[step.kernel].variant.panels.at(1).width > 0;
  };
  EXPECT_EQ(std::ranges::count_if(model.plan.steps, packs_derived), 1);
}

int64_t CountCopies(const PlannedModel& model) {
  return std::ranges::count_if(model.plan.steps, [&](const Plan::Step& step) {
    if (step.action != Plan::Action::kCall) return step.action == Plan::Action::kCopy;
    const Op last = model.kernels[step.kernel].function.nodes.back().op;
    return last == Op::kCopy || last == Op::kConcat;
  });
}

TEST(PlanModel, ComputesAChainOfConcatenationsInPlace) {
  const PlannedModel model = Ok(PlanFor(R"(
      %x = parameter {dtype=f32, shape=[n, 32]}
      %first = softmax %x {axis=1}
      %second = layer_norm %first {axis=1}
      %both = concat %first, %second {axis=1}
      %third = softmax %both {axis=1}
      %y = concat %both, %third {axis=1}
      return %y)"));
  EXPECT_THAT(model.plan.Calls(), SizeIs(3));
  EXPECT_EQ(CountCopies(model), 0);
  EXPECT_EQ(std::ranges::count(model.plan.steps, Plan::Action::kReserve, &Plan::Step::action), 0);
  EXPECT_EQ(Print(model.kernels.at(1).variant), "panels [0] pitches [(0, 1, 128), (1, 1, 128)]");
}

TEST(PlanModel, ComputesInPlaceAPartWhoseRowsAreOnlyCheckedToBeEqual) {
  const PlannedModel model = Ok(PlanFor(R"(
      %a = parameter {dtype=f32, shape=[n, 32]}
      %b = parameter {dtype=f32, shape=[m, 16]}
      %check = require {values=[equal(m, n)]}
      %left = softmax %a {axis=1}
      %right = softmax %b {axis=1}
      %same = slice %right {shape=[n, 16], starts=[0, 0], steps=[1, 1]}
      %y = concat %left, %same {axis=1}
      return %y)"));
  EXPECT_THAT(model.plan.Calls(), SizeIs(2));
  EXPECT_EQ(CountCopies(model), 0);
}

TEST(PlanModel, AssemblesInPlaceAGroupWhoseExtentHasAName) {
  const PlannedModel model = Ok(PlanFor(R"(
      %x = parameter {dtype=f32, shape=[n]}
      %name = bind {shape=[all], values=[n * 13]}
      %group = concat %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x
      %named = slice %group {shape=[all], starts=[0], steps=[1]}
      %y = concat %named, %x
      return %y)"));
  EXPECT_THAT(model.kernels, IsEmpty());
  EXPECT_EQ(CountCopies(model), 14);
}

TEST(PlanModel, CopiesOnlyThePastOfAKeyValueCache) {
  const PlannedModel model = Ok(PlanFor(R"(
      %past = parameter {dtype=f32, shape=[3, p, 64]}
      %x = parameter {dtype=f32, shape=[3, n, 64]}
      %key = tanh %x
      %present = concat %past, %key {axis=1}
      return %present)"));
  EXPECT_THAT(model.plan.Calls(), SizeIs(2));
  EXPECT_EQ(CountCopies(model), 1);
}

TEST(PlanModel, AppendsToACacheThatIsStateAndLeavesOtherStateWhereItIs) {
  const PipelineOptions options{.target = Ok(TargetNamed("x86-64-v3")),
                                .output_names = {"present", "same"},
                                .state = {{{0, 64}, /*is_cache=*/true}, {{8}}}};
  const PipelineState planned = Ok(RunPipeline(Ok(ParseFunction(R"(func {
      %x = parameter {dtype=f32, shape=[n, 64]}
      %past = parameter {dtype=f32, shape=[p, 64]}
      %kept = parameter {dtype=f32, shape=[8]}
      %key = tanh %x
      %present = concat %past, %key
      return %present, %kept })")),
                                               options));
  const auto& model = std::get<PlannedModel>(planned.ir);
  EXPECT_THAT(model.plan.Calls(), SizeIs(1));
  EXPECT_EQ(std::ranges::count(model.plan.steps, Plan::Action::kExtend, &Plan::Step::action), 2);
  EXPECT_EQ(CountCopies(model), 0);
}

TEST(PlanModel, ScattersIntoTheStateUnlessItsOldValueIsReadAfterwards) {
  const auto copies = [](const char* operand) {
    const PipelineOptions options{
        .target = Ok(TargetNamed("x86-64-v3")), .output_names = {"y", "next"}, .state = {{{9, 8}}}};
    const std::string text = Format(R"(func {{
        %rows = parameter {{dtype=i64, shape=[2]}}
        %updates = parameter {{dtype=f32, shape=[2, 8]}}
        %table = parameter {{dtype=f32, shape=[9, 8]}}
        %next = scatter %table, %rows, %updates
        %y = add %next, %{}
        return %y, %next }})",
                                    operand);
    return CountCopies(
        std::get<PlannedModel>(Ok(RunPipeline(Ok(ParseFunction(text)), options)).ir));
  };
  EXPECT_EQ(copies("next"), 0);
  EXPECT_EQ(copies("table"), 1);
}

TEST(PlanModel, ScattersIntoWhatNothingReadsAfterwards) {
  const auto copies = [](const char* operand) {
    return CountCopies(Ok(PlanFor(Format(R"(
        %x = parameter {{dtype=f32, shape=[n, 8]}}
        %rows = parameter {{dtype=i64, shape=[2]}}
        %updates = parameter {{dtype=f32, shape=[2, 8]}}
        %own = tanh %x
        %scattered = scatter %own, %rows, %updates
        %y = add %scattered, %{}
        return %y)",
                                         operand))));
  };
  EXPECT_EQ(copies("x"), 0);
  EXPECT_EQ(copies("own"), 1);
}

TEST(PlanModel, UpdatesAndGrowsCarriedValuesInPlace) {
  const PlannedModel model = Ok(PlanFor(R"(
      %x = parameter {dtype=f32, shape=[n, 8]}
      %row = parameter {dtype=f32, shape=[1, 8]}
      %loop = scan %x, %row, %row {shape=[n], index=2, values=[length]} func {
        %i = parameter {dtype=i64, shape=[]}
        %table = parameter {dtype=f32, shape=[n, 8]}
        %list = parameter {dtype=f32, shape=[length, 8]}
        %row = parameter {dtype=f32, shape=[1, 8]}
        %at = reshape %i {shape=[1]}
        %updated = scatter %table, %at, %row
        %last = tanh %row
        %longer = concat %list, %last
        return %updated, %longer
      }
      %y = field %loop {index=0}
      %z = field %loop {index=1}
      return %y, %z)"));
  const auto loop = std::ranges::find(model.plan.steps, Plan::Action::kScan, &Plan::Step::action);
  EXPECT_FALSE(std::ranges::contains(loop->bodies[0], Plan::Action::kCopy, &Plan::Step::action))
      << Print(model.plan);
}

TEST(PlanModel, AssemblesManyPartsInAPlanOfLinearSize) {
  const auto plan_size = [](int count) {
    Function function;
    Node concat{.op = Op::kConcat, .attributes = {.axis = 1}};
    for (int i = 0; i < count; ++i) {
      const Shape shape = {2, Expr::Variable(Format("n{}", i % 10))};
      concat.inputs.push_back(
          Ok(function.Add({Op::kParameter, {}, {.dtype = DType::kF32, .shape = shape}})));
    }
    function.results = {Ok(function.Add(concat))};
    const PlannedModel model = Ok(PlanFor(function));
    EXPECT_THAT(model.kernels, SizeIs(1));
    return Print(model.plan).size();
  };
  EXPECT_LT(plan_size(300), 3.5 * plan_size(100));
}

TEST(PlanModel, CallsNothingForAnEmptyResult) {
  const PlannedModel model = Ok(PlanFor(R"(
      %x = parameter {dtype=f32, shape=[0, 3]}
      %y = neg %x
      return %y)"));
  EXPECT_THAT(model.plan.steps, IsEmpty());
}

TEST(PlanModel, RefusesAnInputWhoseExtentIsAFormula) {
  EXPECT_THAT(MessageOf(PlanFor(R"(
      %x = parameter {dtype=f32, shape=[batch + 1, 8]} "x"
      return %x)")),
              HasSubstr("input 'x' has the extent"));
}

TEST(PlanModel, ReusesBlocksAndPassesEachCallItsOwnVariables) {
  const PlannedModel model = Ok(PlanFor(R"(
      %x = parameter {dtype=f32, shape=[z, a]}
      %0 = softmax %x {axis=1}
      %1 = softmax %0 {axis=1}
      %2 = softmax %1 {axis=1}
      %3 = softmax %2 {axis=1}
      %4 = softmax %3 {axis=1}
      return %4)"));
  EXPECT_THAT(model.kernels, SizeIs(1));
  EXPECT_EQ(model.plan.block_count, 2);
  EXPECT_EQ(model.plan.arena_bytes, 0);
  ASSERT_THAT(model.plan.Calls(), SizeIs(5));
  for (const Plan::Step* call : model.plan.Calls()) {
    EXPECT_THAT(call->values, testing::ElementsAre(Expr::Variable("z"), Expr::Variable("a")));
    EXPECT_NE(call->arguments[0], call->arguments[1]);
  }
}

TEST(PlanModel, PacksWeightsThatALoopHoldsOrIsGiven) {
  const PlannedModel model = Ok(PlanFor(R"(
      %x = parameter {dtype=f32, shape=[4, 64]}
      %steps = parameter {dtype=f32, shape=[n]}
      %given = weight f32[64, 64]
      %loop = scan %x, %given {shape=[n], index=1} func {
        %i = parameter {dtype=i64, shape=[]}
        %h = parameter {dtype=f32, shape=[4, 64]}
        %w = parameter {dtype=f32, shape=[64, 64]}
        %held = weight f32[64, 64]
        %a = matmul %h, %w
        %b = matmul %a, %held
        return %b
      }
      %y = field %loop {index=0}
      return %y)"));
  ASSERT_THAT(model.weights.tensors, SizeIs(2));
  for (const StoredTensor& tensor : model.weights.tensors)
    EXPECT_GT(tensor.layout.panels().width, 0);
}

TEST(PlanModel, StoresCodesInPanelsEvenInALoop) {
  const PlannedModel model = Ok(PlanFor(R"(
      %x = parameter {dtype=f32, shape=[4, 64]}
      %loop = scan %x {shape=[3], index=1} func {
        %i = parameter {dtype=i64, shape=[]}
        %h = parameter {dtype=f32, shape=[4, 64]}
        %codes = weight u8[64, 16]
        %scales = weight f32[64, 2]
        %zeros = weight u8[64, 1]
        %rows = dequantize %codes, %scales, %zeros {shape=[64, 64], axis=1, block=32, bits=2}
        %w = transpose %rows {axes=[1, 0]}
        %next = matmul %h, %w
        return %next
      }
      %y = field %loop {index=0}
      return %y)"));
  EXPECT_THAT(model.plan.setup_steps, IsEmpty());
  EXPECT_THAT(model.kernels, SizeIs(1));
  ASSERT_THAT(model.weights.tensors, SizeIs(3));
  EXPECT_GT(model.weights.tensors[0].layout.panels().width, 0);
  EXPECT_LT(model.plan.weights_bytes, 64 * 64);
}

TEST(PlanModel, LiftsFromABranchOnlyWhatCannotFault) {
  const PlannedModel model = Ok(PlanFor(R"(
      %c = parameter {dtype=bool, shape=[]}
      %either = if %c func {
        %w = weight f32[8]
        %y = exp %w "safe"
        return %y
      } func {
        %w = weight f32[8]
        %at = weight i64[8]
        %y = gather %w, %at "risky"
        return %y
      }
      %y = field %either {index=0}
      return %y)"));
  ASSERT_THAT(model.plan.setup_steps, SizeIs(1));
  EXPECT_EQ(model.plan.setup_steps[0].origin, "safe");
}

TEST(PlanModel, RunsAVeryDeepModelInTwoBuffers) {
  Function function;
  NodeId x = Ok(function.Add({Op::kParameter, {}, {.dtype = DType::kF32, .shape = {16}}}));
  for (int i = 0; i < 20'000; ++i) {
    x = Ok(function.Add({i % 2 == 0 ? Op::kSoftmax : Op::kNeg, {x}}));
  }
  function.results = {x};
  const PlannedModel model = Ok(PlanFor(Optimize(function, CpuTargets().front())));
  EXPECT_THAT(model.kernels, SizeIs(1));
  EXPECT_EQ(model.plan.arena_bytes, 2 * 64);
}

TEST(PlanModel, IgnoresNamesNodeOrderAndWeights) {
  for (uint32_t seed = 0; seed < 500; ++seed) {
    const Function function = MakeRandomGraph(seed).function;
    ASSERT_EQ(Summarize(Ok(PlanFor(Optimize(function, CpuTargets().front())))),
              Summarize(Ok(PlanFor(Optimize(Disguise(function, seed), CpuTargets().front())))))
        << "seed " << seed;
  }
}

}  // namespace
}  // namespace granary
