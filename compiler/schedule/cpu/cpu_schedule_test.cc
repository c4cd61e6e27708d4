#include <cstring>

#include "compiler/lower/lower.h"
#include "compiler/schedule/common/build_loops.h"
#include "compiler/schedule/common/stages.h"
#include "compiler/schedule/cpu/cpu_rule.h"
#include "compiler/schedule/cpu/register_tile.h"
#include "ir/graph/text.h"
#include "ir/loops/interpreter.h"
#include "ir/loops/text.h"
#include "ir/tensor/text.h"
#include "support/testing.h"
#include "tests/support/random_graph.h"
#include "tests/support/random_kernel.h"
#include "tools/model_io/compare.h"

namespace granary {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const Target kAvx512 = Must(TargetNamed("x86-64-v4"));

void ExpectComputes(const TestKernel& kernel, const Schedule& schedule) {
  const LoopKernel loops = Ok(BuildLoops(kernel.program, schedule));
  ASSERT_EQ(Ok(ParseLoopKernel(Print(loops))), loops);
  const std::vector<TensorData> packed = Packed(kernel.arguments, schedule.variant);
  std::vector<std::string_view> arguments;
  arguments.reserve(packed.size());
  for (const TensorData& argument : packed) arguments.push_back(argument.bytes.view);

  TensorData actual = kernel.expected;
  SCOPED_TRACE(Print(kernel.program) + Print(loops));
  const auto results = Interpret(loops, arguments, kernel.variables);
  ASSERT_EQ(MessageOf(results), "(no error)");
  actual.bytes = SharedBytes::Own(results->front());
  EXPECT_EQ(MessageOf(Compare(actual, kernel.expected, 1e-4)), "(no error)");
}

Schedule ByRule(const TensorProgram& program, const Target& target) {
  return Ok(CpuRuleSchedule(program, Ok(CpuRuleVariant(program, target)), target));
}

TestKernel KernelOf(std::string_view text) {
  const Function function = Ok(ParseFunction(text));
  std::mt19937 random(1);
  std::vector<TensorData> arguments;
  for (const NodeId id : function.Parameters()) {
    arguments.push_back(RandomFloats(
        StaticExtents(function[id].info.shape).value_or(std::vector<int64_t>{}), random));
  }
  return MakeTestKernel(function, arguments);
}

// Checks the rule's schedule on every target, and returns its loops for AVX-512.
std::string CheckedLoops(std::string_view text) {
  const TestKernel kernel = KernelOf(text);
  for (const Target& target : CpuTargets()) ExpectComputes(kernel, ByRule(kernel.program, target));
  return Print(Ok(BuildLoops(kernel.program, ByRule(kernel.program, kAvx512))));
}

TEST(Schedules, RandomOnesAgreeWithPlainLoops) {
  for (uint32_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const TestKernel kernel = RandomKernel(seed);
    ExpectComputes(kernel, RandomSchedule(kernel.program, random));
  }
}

TEST(Schedules, OfNarrowWeightsAgreeWithTheirDefinitions) {
  for (uint32_t seed = 0; seed < 160; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const Target& target = CpuTargets()[seed / 8 % CpuTargets().size()];
    const TestKernel kernel = NarrowKernel(seed, target);
    ExpectComputes(kernel, ByRule(kernel.program, target));
    ExpectComputes(kernel, RandomSchedule(kernel.program, random));
  }
}

TEST(Rule, DecodesNarrowWeightsOneSliceAtATime) {
  const TensorProgram program = Ok(Lower(Ok(ParseFunction(R"(func {
    %x = parameter {dtype=f32, shape=[rows, 2048]}
    %codes = parameter {dtype=u8, shape=[1024, 4096]}
    %scales = parameter {dtype=f32, shape=[64, 4096]}
    %zero = constant f32[] [8]
    %w = dequantize %codes, %scales, %zero {shape=[2048, 4096], block=32, bits=4}
    %y = matmul %x, %w
    return %y
  })"))));
  const Schedule schedule = ByRule(program, kAvx512);
  EXPECT_THAT(schedule.variant.panels,
              ElementsAre(Panels{}, testing::Gt(Panels{}), schedule.variant.panels[1]));
  const std::string loops = Print(Ok(BuildLoops(program, schedule)));
  EXPECT_THAT(loops, HasSubstr("thread f32 slice["));
  EXPECT_THAT(loops, Not(HasSubstr("global")));
}

TEST(Rule, AgreesWithPlainLoopsOnRandomKernels) {
  for (uint32_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    const TestKernel kernel = RandomKernel(seed);
    ExpectComputes(kernel, ByRule(kernel.program, CpuTargets()[seed % CpuTargets().size()]));
  }
}

TEST(Schedules, CutLongSumsIntoBlocksThatCoverEachTermOnce) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    const int64_t inner = 1 + (random() % (seed % 2 == 0 ? 20 : 900));
    const int64_t outer = 1 + ((400 + (random() % 2000)) / inner);
    const std::string text = Format(
        "func {{ %x = parameter {{dtype=f32, shape=[3, {}]}} %y = reduce_sum %x {{axes=[1, 2]}} "
        "return %y }}",
        seed % 4 < 2 ? Format("{}, {}", outer, inner) : "n, m");
    const TestKernel kernel =
        MakeTestKernel(Ok(ParseFunction(text)), {RandomFloats({3, outer, inner}, random)});
    ExpectComputes(kernel, RandomSchedule(kernel.program, random));
    ExpectComputes(kernel, ByRule(kernel.program, CpuTargets()[seed % CpuTargets().size()]));
  }
}

TEST(Schedules, CoverSymbolicExtentsOfAnySize) {
  for (uint32_t seed = 0; seed < 240; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const TestKernel kernel = SymbolicKernel(seed);
    ExpectComputes(kernel, RandomSchedule(kernel.program, random));
    ExpectComputes(kernel, ByRule(kernel.program, CpuTargets()[seed % CpuTargets().size()]));
  }
}

TEST(Rule, KeepsRegisterTilesWhereRowsAreSymbolic) {
  const TensorProgram program = Ok(ParseProgram(R"(symbolic [n]
    f32 x[i < n, j < 256]
    f32 w[i < 256, j < 1024]
    f32 y[i < n, j < 1024] = reduce add[k < 256] x[i, k] * w[k, j]
    return [y])"));
  const Schedule schedule = ByRule(program, kAvx512);
  EXPECT_GE(schedule.stages[2].tiling.rows * schedule.stages[2].tiling.columns, 16 * 16);
  EXPECT_THAT(Print(Ok(BuildLoops(program, schedule))), HasSubstr("prefetch w["));
}

TEST(Rule, GivesADenseLayerAVersionForFewRows) {
  const Function dense = Ok(ParseFunction(R"(func {
    %x = parameter {dtype=f32, shape=[n, 40]}
    %w = parameter {dtype=f32, shape=[40, 150]}
    %y = matmul %x, %w
    return %y
  })"));
  std::mt19937 random(1);
  for (int64_t rows = 0; rows < 10; ++rows) {
    const TestKernel kernel =
        MakeTestKernel(dense, {RandomFloats({rows, 40}, random), RandomFloats({40, 150}, random)});
    const Schedule schedule = ByRule(kernel.program, CpuTargets()[rows % CpuTargets().size()]);
    EXPECT_THAT(Print(Ok(BuildLoops(kernel.program, schedule))), HasSubstr("if less(n, 4)"));
    ExpectComputes(kernel, schedule);
  }
}

TEST(Rule, LeavesThePaddingOutOfTilesInTheInterior) {
  const std::string loops = CheckedLoops(R"(func {
    %x = parameter {dtype=f32, shape=[1, 6, 40, 16]}
    %w = parameter {dtype=f32, shape=[3, 3, 1, 16]}
    %y = conv %x, %w {steps=[1, 1], dilations=[1, 1], before=[1, 1], after=[1, 1], groups=16}
    return %y
  })");
  EXPECT_THAT(loops, testing::ContainsRegex("if and[^\n]*less_equal\\(0, "));
}

TEST(Rule, StoresATransposeThatAWindowWouldReadAgain) {
  EXPECT_THAT(CheckedLoops(R"(func {
    %x = parameter {dtype=f32, shape=[1, 19, 5, 21]}
    %t = transpose %x {axes=[0, 2, 3, 1]}
    %y = max_pool %t {window=[3, 3], steps=[1, 1], dilations=[1, 1], before=[1, 1], after=[1, 1]}
    return %y
  })"),
              HasSubstr("global f32 transpose"));
}

TEST(Rule, KeepsTheCheckOfAnIndexThatAnInlinedStageIgnores) {
  const TensorProgram program = Ok(ParseProgram(R"(
    i64 at[i < 2]
    f32 zeros[i < 3] = f32(0)
    f32 y[i < 2] = zeros[checked_index(at[i], 3)]
    return [y])"));
  const LoopKernel loops = Ok(BuildLoops(program, ByRule(program, kAvx512)));
  const auto message_for = [&](int64_t index) {
    const TensorData at = TensorData::Of(DType::kI64, {2}, std::vector<int64_t>{0, index});
    const std::vector<std::string_view> arguments = {at.bytes.view};
    return MessageOf(Interpret(loops, arguments, {}));
  };
  EXPECT_EQ(message_for(2), "(no error)");
  EXPECT_THAT(message_for(3), HasSubstr("out of range"));
}

constexpr std::string_view kDense = R"(func {
  %x = parameter {dtype=f32, shape=[13, 20]}
  %w = parameter {dtype=f32, shape=[20, 133]}
  %b = parameter {dtype=f32, shape=[133]}
  %p = matmul %x, %w
  %y = add %p, %b
  return %y
})";

TEST(Rule, PacksTheRightFactorAndFusesTheEpilogue) {
  const std::string loops = CheckedLoops(kDense);
  EXPECT_THAT(loops, HasSubstr("mul_add("));
  EXPECT_THAT(loops, Not(HasSubstr("global")));
  EXPECT_THAT(Ok(CpuRuleVariant(KernelOf(kDense).program, kAvx512)).panels,
              ElementsAre(Panels{}, testing::Ge(Panels{32}), Panels{}));
}

Tiling ResultsTiling(std::string_view body, const Target& target) {
  const Function kernel = Ok(ParseFunction(Format("func {{ {} return %y }}", body)));
  return ByRule(Ok(Lower(kernel)), target).stages.back().tiling;
}

Tiling ProductTiling(int64_t rows, int64_t depth, int64_t columns, const Target& target) {
  return ResultsTiling(Format(R"(%x = parameter {{dtype=f32, shape=[{0}, {1}]}}
      %w = parameter {{dtype=f32, shape=[{1}, {2}]}}  %y = matmul %x, %w)",
                              rows, depth, columns),
                       target);
}

TEST(Rule, BlocksKInADeepProduct) {
  EXPECT_EQ(ProductTiling(128, 64, 768, kAvx512).k_blocks, 1);
  EXPECT_EQ(ProductTiling(128, 768, 768, Must(TargetNamed("x86-64-v3"))).k_blocks, 3)
      << "K is blocked for L1";
  EXPECT_EQ(ProductTiling(128, 768, 768, kAvx512).k_blocks, 3) << "slices come from L2";
  EXPECT_EQ(ProductTiling(16, 768, 768, kAvx512).k_blocks, 1) << "too few rows would reuse a slice";
  EXPECT_GT(ProductTiling(16, 8192, 768, kAvx512).k_blocks, 2) << "the panel outgrows L2 too";
}

TEST(Rule, PrefersPanelsThatDivideTheColumns) {
  EXPECT_EQ(ProductTiling(4096, 512, 384, kAvx512).columns, 48);
  EXPECT_EQ(ProductTiling(4096, 512, 512, kAvx512).columns, 64);
}

TEST(Rule, TilesAGlobalPoolAlongItsChannelsAlone) {
  const Tiling tiling = ResultsTiling(
      "%x = parameter {dtype=f32, shape=[n, 7, 7, 512]}  %y = reduce_mean %x {axes=[1, 2]}",
      kAvx512);
  EXPECT_EQ(tiling.rows, 1);
  EXPECT_EQ(tiling.columns, 64);
}

TEST(Rule, TransformsWinogradTilesThatOverhangTheImage) {
  CheckedLoops(R"(func {
    %x = parameter {dtype=f32, shape=[2, 5, 7, 19]}
    %matrix = parameter {dtype=f32, shape=[4, 4]}
    %y = into_tiles %x, %matrix {window=[4, 4], steps=[2, 2], dilations=[1, 1], before=[1, 1], after=[2, 2]}
    return %y
  })");
  CheckedLoops(R"(func {
    %tiles = parameter {dtype=f32, shape=[4, 4, 2, 3, 4, 19]}
    %matrix = parameter {dtype=f32, shape=[2, 4]}
    %noise = parameter {dtype=f32, shape=[2, 5, 7, 1]}
    %x = parameter {dtype=f32, shape=[2, 5, 7, 9]}
    %filter = parameter {dtype=f32, shape=[19, 3, 3, 9]}
    %y = from_tiles %tiles, %matrix, %noise, %x, %filter {steps=[1, 1], dilations=[1, 1], before=[1, 1], after=[1, 1]}
    return %y
  })");
}

TEST(Rule, TilesDenseGroupedAndDepthwiseConvolutions) {
  for (const int groups : {1, 2, 8, 24}) {
    const std::string loops = CheckedLoops(Format(R"(func {{
      %x = parameter {{dtype=f32, shape=[2, 5, 9, 24]}}
      %w = parameter {{dtype=f32, shape=[3, 3, {}, 24]}}
      %y = conv %x, %w {{steps=[2, 1], dilations=[1, 2], before=[1, 2], after=[0, 1], groups={}}}
      return %y
    }})",
                                                  24 / groups, groups));
    EXPECT_THAT(loops, HasSubstr("unrolled row")) << groups;
    EXPECT_THAT(loops, HasSubstr("vector lane")) << groups;
  }
}

TEST(Rule, MakesEachHeadOfShortAttentionAWorkItem) {
  const std::string loops = CheckedLoops(R"(func {
    %x = parameter {dtype=f32, shape=[2, 19, 3, 8]}
    %mask = parameter {dtype=f32, shape=[2, 1, 1, 19]}
    %q = transpose %x {axes=[0, 2, 1, 3]}
    %k = transpose %x {axes=[0, 2, 3, 1]}
    %heads = attention %q, %k, %q, %mask {zeroes_nan=true}
    %y = transpose %heads {axes=[0, 2, 1, 3]}
    return %y
  })");
  EXPECT_THAT(loops, HasSubstr("item < 6"));
  EXPECT_THAT(loops, Not(HasSubstr("global")));
}

TEST(Attention, AgreesWithPlainLoopsUnderAnyTiling) {
  for (uint32_t seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const TestKernel kernel = AttentionKernel(seed);
    ExpectComputes(kernel, RandomSchedule(kernel.program, random));
    if (seed % 3 == 0)
      ExpectComputes(kernel, ByRule(kernel.program, CpuTargets()[seed / 3 % CpuTargets().size()]));
  }
}

// Returns the rule's loops for causal attention, in which pairs of heads share their keys.
std::string CausalLoops(std::string_view queries, std::string_view keys) {
  const TensorProgram program = Ok(Lower(Ok(ParseFunction(Format(R"(func {{
    %q = parameter {{dtype=f32, shape=[4, {0}, 64]}}
    %kv = parameter {{dtype=f32, shape=[2, {1}, 64]}}
    %k = transpose %kv {{axes=[0, 2, 1]}}
    %offset = parameter {{dtype=i64}}
    %y = attention %q, %k, %kv, %offset {{window=[-1, 0], groups=2}}
    return %y
  }})",
                                                                 queries, keys)))));
  return Print(Ok(BuildLoops(program, ByRule(program, kAvx512))));
}

TEST(Attention, NeedsScratchThatDoesNotGrowWithTheSequence) {
  const LoopKernel loops = Ok(ParseLoopKernel(CausalLoops("m", "n")));
  int64_t bytes = 0;
  const auto add = [&](this const auto& self, const Block& block) -> void {
    for (const Statement& statement : block) {
      if (const auto* loop = std::get_if<For>(&statement)) self(loop->body);
      if (const auto* branch = std::get_if<If>(&statement)) self(branch->then);
      if (const auto* allocate = std::get_if<Allocate>(&statement)) {
        ASSERT_TRUE(allocate->buffer.size.AsInteger()) << allocate->buffer.name;
        bytes += *allocate->buffer.size.AsInteger() * ByteSize(allocate->buffer.dtype);
      }
    }
  };
  add(loops.body);
  EXPECT_THAT(bytes, testing::AllOf(testing::Gt(0), testing::Lt(1 << 20)));
}

TEST(Attention, StreamsEachHeadOfKeysOnceForOneQuery) {
  const std::string loops = CausalLoops("1", "100");
  EXPECT_THAT(loops, HasSubstr("item < 2 "));
  EXPECT_THAT(loops, Not(HasSubstr("pack")));
}

TEST(Attention, SharesALongCacheAmongTheThreads) {
  const std::string loops = CausalLoops("1", "2000");
  EXPECT_THAT(loops, HasSubstr("parallel item < 8 "));
  EXPECT_THAT(loops, Not(HasSubstr("pack")));
}

TEST(Attention, MergesNothingWhereTheHeadsAreWorkEnough) {
  const TensorProgram program = Ok(Lower(Ok(ParseFunction(R"(func {
    %q = parameter {dtype=f32, shape=[1, 8, m, 16]}
    %k = parameter {dtype=f32, shape=[1, 8, 16, n]}
    %v = parameter {dtype=f32, shape=[1, 8, n, 16]}
    %y = attention %q, %k, %v
    return %y
  })"))));
  EXPECT_THAT(Print(Ok(BuildLoops(program, ByRule(program, kAvx512)))), Not(HasSubstr("part_")));
}

TEST(Attention, TakesEachBlockThroughTheHeadsThatLieSideBySide) {
  const TensorProgram program = Ok(Lower(Ok(ParseFunction(R"(func {
    %q = parameter {dtype=f32, shape=[b, 9, 1, 64]}
    %cache = parameter {dtype=f32, shape=[n, b, 3, 64]}
    %k = transpose %cache {axes=[1, 2, 3, 0]}
    %v = transpose %cache {axes=[1, 2, 0, 3]}
    %y = attention %q, %k, %v {groups=3}
    return %y
  })"))));
  EXPECT_THAT(Print(Ok(BuildLoops(program, ByRule(program, kAvx512)))), HasSubstr("member < 3 "));
}

TEST(Attention, KeepsALongSumAccurate) {
  constexpr int64_t kKeys = 100'000;
  const Function function = Ok(ParseFunction(R"(func {
    %v = parameter {dtype=f32, shape=[n, 1]}
    %k = transpose %v {axes=[1, 0]}
    %q = constant f32[1, 1] [1]
    %y = attention %q, %k, %v
    return %y
  })"));
  const TensorData tenths = TensorData::Of(DType::kF32, {kKeys, 1}, std::vector(kKeys, 0.1F));
  const TensorProgram program = Ok(Lower(function));
  const std::vector<std::string_view> arguments{tenths.bytes.view};
  const LoopKernel loops = Ok(BuildLoops(program, ByRule(program, kAvx512)));
  const std::string result = Ok(Interpret(loops, arguments, std::vector{kKeys})).front();
  float mean = 0;
  std::memcpy(&mean, result.data(), sizeof mean);
  EXPECT_NEAR(mean, 0.1, 1e-6);
}

TEST(Rule, NormalisesEachRowWithoutScratch) {
  const std::string loops = CheckedLoops(R"(func {
    %x = parameter {dtype=f32, shape=[5, 301]}
    %y = layer_norm %x {axis=1, epsilon=1e-05}
    return %y
  })");
  EXPECT_THAT(loops, HasSubstr("outer < 5"));
  EXPECT_THAT(loops, Not(testing::AnyOf(HasSubstr("global"), HasSubstr("thread"))));
}

TEST(Rule, CutsChainsOfShufflesWhoseIndicesWouldExplode) {
  std::string text = "func { %r0 = parameter {dtype=f32, shape=[3, 5, 7]}";
  for (int i = 1; i <= 24; ++i) {
    text += Format(
        " %t{0} = transpose %r{1} {{axes=[2, 1, 0]}} %r{0} = reshape %t{0} {{shape=[3, 5, 7]}}", i,
        i - 1);
  }
  EXPECT_LT(CheckedLoops(text + " return %r24 }").size(), 200'000);
}

TEST(Rule, HandlesEmptyTensors) {
  EXPECT_THAT(CheckedLoops(R"(func {
    %x = parameter {dtype=f32, shape=[3, 0]}
    %w = parameter {dtype=f32, shape=[0, 40]}
    %y = matmul %x, %w
    return %y
  })"),
              Not(HasSubstr("mul_add")));
}

TEST(Volume, Saturates) {
  const Axis wide{"i", int64_t{1} << 40};
  EXPECT_GT(Volume({wide, wide}), Volume({wide}));
  EXPECT_EQ(Volume({wide, wide, Axis{"j", 0}}), 0);
}

TEST(RegisterTile, FitsTheRegistersAndTheGroups) {
  std::mt19937 random(1);
  for (int i = 0; i < 400; ++i) {
    const Target& target = CpuTargets()[i % CpuTargets().size()];
    const int64_t width = 1 + (random() % 300);
    const TileSize whole{static_cast<int64_t>(1 + (random() % 200)), width * (1 + (i % 3))};
    const TileSize tile = ChooseRegisterTile(whole, width, {DType::kF32}, target);
    const int64_t vectors = ((tile.columns * 4) + target.vector_bytes - 1) / target.vector_bytes;
    EXPECT_LT((tile.rows + 1) * vectors, target.vector_registers);
    EXPECT_LE(tile.rows, whole.rows);
    EXPECT_TRUE(width == whole.columns || width % tile.columns == 0);
  }
}

TEST(RegisterTile, LeavesRoomToWidenProductsOfBytes) {
  const Target avx2 = Must(TargetNamed("x86-64-v3"));
  EXPECT_EQ(ChooseRegisterTile({120, 16}, 16, {DType::kF32}, avx2).rows, 6);
  EXPECT_EQ(ChooseRegisterTile({120, 16}, 16, {DType::kI32, DType::kI8}, avx2).rows, 5);
}

TEST(BuildLoops, RefusesSchedulesThatDoNotSuit) {
  const TensorProgram program = KernelOf(kDense).program;
  const auto message_after = [&](auto change) {
    Schedule schedule = ByRule(program, kAvx512);
    change(schedule);
    return MessageOf(BuildLoops(program, schedule));
  };
  EXPECT_THAT(message_after([](Schedule& s) { s.stages.pop_back(); }), HasSubstr("other stages"));
  EXPECT_THAT(message_after([](Schedule& s) { s.outer_axes = {0, 0}; }), HasSubstr("outer axes"));
  EXPECT_THAT(message_after([](Schedule& s) { s.stages[3].placement = Placement::kInline; }),
              HasSubstr("goes in registers"));
  EXPECT_THAT(message_after([](Schedule& s) { s.stages[4].tiling.row_axes = {1}; }),
              HasSubstr("tiling"));
  EXPECT_THAT(message_after([](Schedule& s) { s.stages[4].tiling.rows = 0; }), HasSubstr("tiling"));
  EXPECT_THAT(message_after([](Schedule& s) { s.variant.panels[1].width = int64_t{1} << 62; }),
              HasSubstr("cannot be packed"));
  for (const Pitch& pitch : {Pitch{9, 1, 64}, Pitch{0, 9, 64}, Pitch{0, 1, int64_t{1} << 62}}) {
    EXPECT_THAT(message_after([&](Schedule& s) { s.variant.pitches = {pitch}; }),
                HasSubstr("pitches do not suit"));
  }
}

}  // namespace
}  // namespace granary
