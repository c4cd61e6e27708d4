#include "compiler/pipeline/pipeline.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "compiler/lower/evaluate.h"
#include "ir/graph/text.h"
#include "support/testing.h"
#include "support/timeline.h"
#include "tests/support/narrow_graph.h"
#include "tests/support/pass_testing.h"
#include "tests/support/random_graph.h"

namespace granary {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Tensors = std::vector<TensorData>;

constexpr std::string_view kCpu = "x86-64-v3";
constexpr std::string_view kGpu = "cuda:sm_80";

PipelineState RunOn(std::string_view target, const Function& graph,
                    const PassControls& controls = {}) {
  const std::vector<std::string> names(graph.results.size(), "y");
  return Ok(RunPipeline(graph, {Ok(TargetNamed(target)), names}, controls));
}

Function RandomGraphOfEitherKind(uint32_t seed) {
  return seed % 2 == 0 ? MakeRandomGraph(seed).function : MakeDynamicRandomGraph(seed);
}

// Evaluates the stored values, the setup and the run module of a lifted model's main function.
Result<Tensors> EvaluateLifted(const LiftedModel& model, const Tensors& inputs) {
  Function stored_values = model.stored;
  for (NodeId id = 0; id < stored_values.nodes.size(); ++id) stored_values.results.push_back(id);
  std::map<ArgumentSource::Kind, Tensors> values{{ArgumentSource::Kind::kInput, inputs}};
  values[ArgumentSource::Kind::kStored] = GRANARY_TRY(Evaluate(stored_values, {}));
  const auto call = [&](const LiftedModule& lifted) {
    Tensors arguments;
    for (const auto& [kind, index] : lifted.arguments) arguments.push_back(values[kind].at(index));
    return Evaluate(lifted.module.main, arguments, lifted.module.functions);
  };
  values[ArgumentSource::Kind::kDerived] = GRANARY_TRY(call(model.setup));
  return call(model.functions.front().run);
}

// A loop that is given a weight, with an if in its body that is given the same weight reshaped.
Function NestedControlFlow() {
  return Parse(R"(
      %x = parameter {dtype=f32, shape=[8]} "x"
      %flag = parameter {dtype=bool, shape=[]} "flag"
      %initial = weight f32[8]
      %given = weight f32[2, 4]
      %loop = scan %initial, %x, %flag, %given {shape=[3], index=1} "loop" func {
        %i = parameter {dtype=i64, shape=[]}
        %carried = parameter {dtype=f32, shape=[8]}
        %x = parameter {dtype=f32, shape=[8]}
        %flag = parameter {dtype=bool, shape=[]}
        %given = parameter {dtype=f32, shape=[2, 4]}
        %flat = reshape %given {shape=[8]}
        %sum = add %carried, %x
        %either = if %flag, %sum, %flat "branch" func {
          %a = parameter {dtype=f32, shape=[8]}
          %b = parameter {dtype=f32, shape=[8]}
          %w = weight f32[8]
          %e = exp %w "first"
          %y = mul %a, %e
          return %y
        } func {
          %a = parameter {dtype=f32, shape=[8]}
          %b = parameter {dtype=f32, shape=[8]}
          %w = weight f32[8]
          %t = tanh %w "second"
          %p = mul %a, %b
          %y = add %p, %t
          return %y
        }
        %y = field %either {index=0}
        return %y
      }
      %last = field %loop {index=0}
      %w = weight f32[8]
      %s = sin %w "outer"
      %y = add %last, %s
      return %y)");
}

TEST(Pipeline, NamesAreDistinctAndInKebabCase) {
  const std::vector<std::string_view> names = PassNames();
  EXPECT_EQ(std::set(names.begin(), names.end()).size(), names.size());
  for (const std::string_view name : names)
    EXPECT_THAT(std::string(name), testing::MatchesRegex("[a-z0-9]+(-[a-z0-9]+)*"));
  EXPECT_THAT(names, testing::Contains(kLastOptimization));
}

TEST(Pipeline, ObservesEveryPassAndTimesThoseThatApply) {
  for (const std::string_view target : {kCpu, kGpu}) {
    Timeline timeline;
    timeline.Enable();
    std::vector<std::string_view> observed;
    std::vector<std::string> timed;
    const auto observe = [&](const PassRun& pass, const PipelineState& /*after*/) {
      observed.push_back(pass.name);
      if (pass.time) timed.emplace_back(pass.name);
    };
    RunOn(target, NestedControlFlow(), {.timeline = &timeline, .observe = observe});
    EXPECT_EQ(observed, PassNames());
    EXPECT_EQ(std::ranges::count(timed, "use-winograd"), target == kCpu ? 1 : 0);
    EXPECT_EQ(std::ranges::count(timed, "narrow-contractions"), target == kGpu ? 1 : 0);
    std::vector<std::string> spans;
    for (const Timeline::Span& span : timeline.spans()) spans.push_back(span.name);
    EXPECT_EQ(spans, timed);
  }
}

TEST(Pipeline, StopsWithTheIrThatAnObserverSees) {
  const Function graph = NestedControlFlow();
  const auto observe = [&](const PassRun& pass, const PipelineState& after) {
    EXPECT_EQ(Print(RunOn(kCpu, graph, {.stop_after = pass.name})), Print(after)) << pass.name;
  };
  RunOn(kCpu, graph, {.observe = observe});
}

TEST(Pipeline, RewritesBodiesWithoutChangingTheCallersGraph) {
  const Function graph = Parse(R"(
      %x = parameter {dtype=f32, shape=[8]}
      %loop = scan %x {shape=[3], index=1} func {
        %i = parameter {dtype=i64, shape=[]}
        %h = parameter {dtype=f32, shape=[8]}
        %same = copy %h
        %y = neg %same
        return %y
      }
      %y = field %loop {index=0}
      return %y)");
  EXPECT_THAT(Print(RunOn(kCpu, graph, {.stop_after = "canonical-order"})), HasSubstr("copy"));
  EXPECT_THAT(Print(RunOn(kCpu, graph, {.stop_after = "simplify-views"})),
              testing::Not(HasSubstr("copy")));
  EXPECT_THAT(Print(graph), HasSubstr("copy"));
}

// The order decides offsets in memory, and so is part of a weights file's fingerprint.
TEST(Pipeline, PlansOneSetupInTheOrderInWhichARunReadsItsResults) {
  const PipelineState state = RunOn(kCpu, NestedControlFlow());
  EXPECT_EQ(Join(std::get<PlannedModel>(state.ir).plan.setup_steps, " ", &Plan::Step::origin),
            "first second outer");
}

TEST(Pipeline, AWeightStaysAWeightInABodyUnlessALoopCarriesIt) {
  for (const std::string_view target : {kCpu, kGpu}) {
    std::vector<std::string> inputs;
    for (const RegionSummary& region : RunOn(target, NestedControlFlow()).regions)
      inputs.push_back(Format("{}:{}", region.owner, region.input_count));
    EXPECT_THAT(inputs, ElementsAre(":2", "loop:4", "branch:1", "branch:1")) << target;
  }
}

TEST(Pipeline, VerifyFindsLiftedFunctionsThatDoNotFitTogether) {
  const auto message = [](void (*damage)(LiftedModel&)) {
    PipelineState state = RunOn(kCpu, NestedControlFlow(), {.stop_after = "fuse-kernels"});
    damage(std::get<LiftedModel>(state.ir));
    return MessageOf(Verify(state));
  };
  EXPECT_EQ(message([](LiftedModel& /*model*/) {}), "(no error)");
  EXPECT_THAT(message([](LiftedModel& model) { model.functions.pop_back(); }),
              HasSubstr("is missing"));
  EXPECT_THAT(message([](LiftedModel& model) { model.functions.emplace_back(); }),
              HasSubstr("is no body"));
  EXPECT_THAT(
      message([](LiftedModel& model) { std::swap(model.functions[1], model.functions[2]); }),
      HasSubstr("does not suit its body"));
  EXPECT_THAT(message([](LiftedModel& model) { model.stored.nodes.clear(); }),
              HasSubstr("does not exist"));
}

// Verifies the IR after every pass. Lifting, partitioning and fusion only regroup the nodes, so
// they must also keep every bit of the results.
void ExpectEveryPassGivesValidIr(std::string_view target) {
  size_t bodies = 0;
  size_t host_regions = 0;
  for (uint32_t seed = 0; seed < 200 && !testing::Test::HasFailure(); ++seed) {
    const Function graph = RandomGraphOfEitherKind(seed);
    const Tensors arguments = RandomArguments(graph, seed);
    const PipelineState before = RunOn(target, graph, {.stop_after = "narrow-contractions"});
    const auto expected = Evaluate(std::get<NestedGraph>(before.ir).main(), arguments);
    const auto observe = [&](const PassRun& pass, const PipelineState& after) {
      SCOPED_TRACE(Format("seed {}, after {}", seed, pass.name));
      ASSERT_EQ(MessageOf(Verify(after)), "(no error)") << Print(after);
      const auto* lifted = std::get_if<LiftedModel>(&after.ir);
      if (lifted == nullptr || !expected) return;
      bodies += lifted->functions.size() - 1;
      const Tensors actual = Ok(EvaluateLifted(*lifted, arguments));
      ASSERT_EQ(actual.size(), expected->size());
      for (size_t i = 0; i < actual.size(); ++i)
        ASSERT_TRUE(actual[i].bytes.view == (*expected)[i].bytes.view) << Print(after);
    };
    const PipelineState planned = RunOn(target, graph, {.observe = observe});
    host_regions += std::ranges::count(planned.regions, "cpu", &RegionSummary::back_end);
  }
  EXPECT_GT(bodies, 0);
  EXPECT_GT(host_regions, 0);
}

TEST(Pipeline, EveryPassGivesValidIrForACpu) { ExpectEveryPassGivesValidIr(kCpu); }

TEST(Pipeline, EveryPassGivesValidIrForAGpu) { ExpectEveryPassGivesValidIr(kGpu); }

TEST(Optimize, EveryPassKeepsTheValuesOfRandomGraphs) {
  std::map<std::string, int> changes;
  const auto make = [](uint32_t seed) -> RandomGraph {
    if (seed >= 500) return MakeNarrowGraph(seed, /*has_views=*/true);
    const Function function = RandomGraphOfEitherKind(seed);
    return {function, RandomArguments(function, seed)};
  };
  for (uint32_t seed = 0; seed < 760; ++seed) {
    const auto [function, arguments] = make(seed);
    const auto expected = Evaluate(function, arguments);
    std::string before = Print(function);
    const auto observe = [&](const PassRun& pass, const PipelineState& state) {
      if (!pass.time) return;
      const Function& after = std::get<NestedGraph>(state.ir).main();
      // A pass that has two rows is counted once.
      int& count = changes[std::string(pass.name.substr(0, pass.name.rfind("-again")))];
      if (Print(after) == before) return;
      count += expected ? 1 : 0;
      SCOPED_TRACE(Format("seed {}, {}\n{}{}", seed, pass.name, before, Print(after)));
      before = Print(after);
      Ok(Verify(after));
      ASSERT_EQ(after.Signature(), function.Signature());
      const auto actual = Evaluate(after, arguments);
      ASSERT_EQ(MessageOf(actual), MessageOf(expected));
      for (size_t i = 0; expected && i < expected->size(); ++i) {
        ASSERT_LT(Difference((*expected)[i], (*actual)[i]), 1e-5);
      }
    };
    RunOn(kCpu, function, {.stop_after = kLastOptimization, .observe = observe});
    if (HasFailure()) return;
  }
  for (const auto& [pass, count] : changes) EXPECT_GE(count, 5) << pass << " was hardly tested";
}

}  // namespace
}  // namespace granary
