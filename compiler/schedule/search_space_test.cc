#include <set>

#include "compiler/lower/lower.h"
#include "compiler/schedule/cpu/cpu_rule.h"
#include "compiler/schedule/schedule_loops.h"
#include "compiler/schedule/space/search_space.h"
#include "ir/graph/text.h"
#include "ir/loops/interpreter.h"
#include "ir/loops/text.h"
#include "support/testing.h"
#include "tests/support/random_graph.h"
#include "tests/support/random_kernel.h"
#include "tools/model_io/compare.h"

namespace granary {
namespace {

using testing::HasSubstr;

const Target kAvx512 = Must(TargetNamed("x86-64-v4"));

// Each kind of nest and of binding. {0} is a number of rows and {1} one of channels.
constexpr auto kLayers = std::to_array<std::string_view>({
    R"(%x = parameter {{dtype=f32, shape=[{0}, {1}]}}
       %w = parameter {{dtype=f32, shape=[{1}, 40]}}
       %p = matmul %x, %w  %y = tanh %p)",
    R"(%x = parameter {{dtype=f32, shape=[1, 3, {0}, {1}]}}
       %w = parameter {{dtype=f32, shape=[3, 3, 1, {1}]}}
       %y = conv %x, %w {{steps=[1, 1], dilations=[1, 1], before=[1, 1], after=[1, 1], groups={1}}})",
    R"(%x = parameter {{dtype=f32, shape=[1, 3, {0}, 12]}}
       %w = parameter {{dtype=f32, shape=[3, 3, 12, {1}]}}
       %y = conv %x, %w {{steps=[2, 2], dilations=[1, 1], before=[1, 1], after=[1, 1]}})",
    R"(%x = parameter {{dtype=f32, shape=[{0}, {1}]}}  %y = softmax %x {{axis=1}})",
    R"(%q = parameter {{dtype=f32, shape=[2, {0}, 16]}}
       %k = transpose %q {{axes=[0, 2, 1]}}
       %y = attention %q, %k, %q)",
});

Function Layer(size_t number, int64_t rows, int64_t channels) {
  const std::string body = FormatArguments(kLayers[number], std::make_format_args(rows, channels));
  return Ok(ParseFunction("func {" + body + " return %y }"));
}

TestKernel SmallLayer(uint32_t seed) {
  const Function layer = Layer(seed % kLayers.size(), 5 + (seed % 13), 17 + (seed * 7 % 90));
  return MakeTestKernel(layer, RandomArguments(layer, seed));
}

SearchPoint RandomPoint(const SearchSpace& space, std::mt19937& random) {
  return space.Walk([&](const Knob& knob) { return knob.options[random() % knob.options.size()]; });
}

Variant AllStored(const SearchPoint& point, const TensorProgram& program) {
  return point.VariantFor(std::vector<bool>(program.ParameterCount(), true));
}

// The point goes through the text of its variant, as it does on its way to a task.
void ExpectRandomPointComputes(const TestKernel& kernel, const Target& target, uint32_t seed) {
  std::mt19937 random(seed);
  const SearchSpace space = Ok(SearchSpace::Of(kernel.program, Precision::kF32, target));
  const Variant variant = AllStored(RandomPoint(space, random), kernel.program);
  SCOPED_TRACE(Format("seed {} on {}: {}", seed, target.name, Print(variant)));
  const LoopKernel loops =
      Ok(ScheduleLoops(kernel.program, Ok(ParseVariant(Print(variant))), target));
  const std::vector<TensorData> packed = Packed(kernel.arguments, variant);
  std::vector<std::string_view> arguments;
  for (const TensorData& argument : packed) arguments.push_back(argument.bytes.view);
  TensorData actual = kernel.expected;
  actual.bytes = SharedBytes::Own(Ok(Interpret(loops, arguments, kernel.variables)).front());
  EXPECT_EQ(MessageOf(Compare(actual, kernel.expected, 1e-4)), "(no error)");
}

TEST(SearchSpace, EveryPointComputesItsKernelOnACpu) {
  for (uint32_t seed = 0; seed < 120; ++seed) {
    const Target& target = CpuTargets()[seed / kLayers.size() % CpuTargets().size()];
    for (const auto make : {SmallLayer, RandomKernel, SymbolicKernel})
      ExpectRandomPointComputes(make(seed), target, seed);
    ExpectRandomPointComputes(NarrowKernel(seed, target), target, seed);
  }
}

TEST(SearchSpace, EveryPointComputesItsKernelOnAGpu) {
  for (uint32_t seed = 0; seed < 15; ++seed) {
    for (const auto make : {SmallLayer, SymbolicKernel})
      ExpectRandomPointComputes(make(seed), GpuTargets().front(), seed);
  }
}

// These layers are too large to interpret, so `check` can only inspect their loops.
void ForLargeLayers(auto check) {
  for (uint32_t seed = 0; seed < 70; ++seed) {
    std::mt19937 random(seed);
    const Target& target = AllTargets()[seed % AllTargets().size()];
    const Precision precision =
        target.IsGpu() && seed % 2 == 0 ? Precision::kTf32 : Precision::kF32;
    const Function layer =
        Layer(seed % kLayers.size(), 1 + (random() % 3000), 2 + (random() % 9000));
    const TensorProgram program = Ok(Lower(layer));
    SCOPED_TRACE(Format("{} on {}", Print(layer), target.name));
    check(program, Ok(SearchSpace::Of(program, precision, target)), target, random);
  }
}

TEST(SearchSpace, EveryPointOfALargeKernelIsValid) {
  ForLargeLayers(
      [](const TensorProgram& program, const SearchSpace& space, const Target&, auto& random) {
        for (int i = 0; i < 8; ++i) {
          const SearchPoint point = RandomPoint(space, random);
          EXPECT_EQ(Ok(space.At(point.choices)).choices, point.choices);
          EXPECT_EQ(MessageOf(Verify(Ok(space.LoopsAt(point, AllStored(point, program))))),
                    "(no error)");
        }
      });
}

TEST(SearchSpace, PlacesStagesOtherwiseThanTheRules) {
  // The padding of a depthwise convolution and of a dense one, and a softmax's exponentials.
  for (const size_t layer : {1, 2, 3}) {
    const SearchSpace space =
        Ok(SearchSpace::Of(Ok(Lower(Layer(layer, 30, 200))), Precision::kF32, kAvx512));
    std::mt19937 random(1);
    std::set<std::vector<Placement>> placements;
    for (int i = 0; i < 20; ++i) {
      const auto stages = std::get<Schedule>(RandomPoint(space, random).schedule).stages;
      placements.emplace(std::from_range, std::views::transform(stages, &StageSchedule::placement));
    }
    EXPECT_GT(placements.size(), 1) << layer;
  }
}

TEST(SearchSpace, HoldsTheRulesSchedule) {
  ForLargeLayers(
      [](const TensorProgram& program, const SearchSpace& space, const Target& target, auto&) {
        const Variant tuned = AllStored(space.ByRule(), program);
        const Variant plain = target.IsGpu() ? Variant{tuned.panels, tuned.precision}
                                             : Ok(CpuRuleVariant(program, target));
        EXPECT_EQ(Print(Ok(ScheduleLoops(program, tuned, target))),
                  Print(Ok(ScheduleLoops(program, plain, target))));
      });
}

TEST(SearchSpace, PacksWeightsAsWideAsTheTile) {
  const TensorProgram program = Ok(Lower(Layer(2, 30, 200)));
  const SearchSpace space = Ok(SearchSpace::Of(program, Precision::kF32, kAvx512));
  std::mt19937 random(1);
  std::set<int64_t> widths;
  for (int i = 0; i < 100; ++i) {
    const SearchPoint point = RandomPoint(space, random);
    widths.insert(point.VariantFor({false, true}).panels[1].width);
    EXPECT_THAT(point.VariantFor({false, false}).panels, testing::Each(Panels{}));
  }
  EXPECT_THAT(widths, testing::ElementsAre(16, 32, 48, 64, 80, 96, 112, 128));
}

// Records that were stored when attention was lowered to plain operations use this name.
TEST(SearchSpace, KeepsTheNamesOfFlashAttentionsKnobs) {
  const SearchSpace space = Ok(SearchSpace::Of(Ok(Lower(Layer(kLayers.size() - 1, 30, 200))),
                                               Precision::kF32, GpuTargets().front()));
  EXPECT_EQ(MessageOf(space.At({{"matmul_8.warps", 4}, {"matmul_8.keys", 64}})), "(no error)");
}

TEST(SearchSpace, TakesTheRecordOfATransposeFromTheFirstRelease) {
  const TensorProgram program = Ok(Lower(Ok(ParseFunction(R"(func {
    %x = parameter {dtype=f32, shape=[9000, 40, 3]}
    %y = transpose %x {axes=[2, 1, 0]}
    return %y
  })"))));
  const SearchSpace space = Ok(SearchSpace::Of(program, Precision::kF32, kAvx512));
  const auto row_axes = [](const SearchPoint& point) {
    return std::get<Schedule>(point.schedule).stages.back().tiling.row_axes;
  };
  EXPECT_THAT(row_axes(space.ByRule()), testing::ElementsAre(0));
  const Choices record =
      Ok(ParseChoices("transpose_1.column_block=128,transpose_1.columns=32,transpose_1.parallel=1,"
                      "transpose_1.row_block=2,transpose_1.rows=5"));
  EXPECT_THAT(row_axes(Ok(space.At(record))), testing::ElementsAre(1));
}

// Records hold these because the first release's rules chose them, though today's would not.
TEST(SearchSpace, TakesAnyNumberOfKBlocksFromARecord) {
  for (const auto& [depth, k_blocks] : {std::pair(80, 2), {1536, 15}}) {
    const SearchSpace space =
        Ok(SearchSpace::Of(Ok(Lower(Layer(0, 400, depth))), Precision::kF32, kAvx512));
    const SearchPoint point = Ok(space.At({{"tanh_3.passes", k_blocks}}));
    EXPECT_EQ(std::get<Schedule>(point.schedule).stages.back().tiling.k_blocks, k_blocks);
  }
}

TEST(SearchSpace, RefusesChoicesThatItDoesNotOffer) {
  const SearchSpace space =
      Ok(SearchSpace::Of(Ok(Lower(Layer(0, 30, 200))), Precision::kF32, kAvx512));
  const Choices by_rule = space.ByRule().choices;
  EXPECT_EQ(Ok(space.At({})).choices, by_rule);
  EXPECT_EQ(MessageOf(space.At({{"gone.rows", 2}})), "there is no gone.rows to choose");
  for (const auto& [name, value] : by_rule)
    EXPECT_THAT(MessageOf(space.At({{name, 1 << 30}})), HasSubstr(name + " cannot be"));
}

}  // namespace
}  // namespace granary
