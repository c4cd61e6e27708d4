#include <cmath>
#include <functional>

#include "compiler/schedule/gpu/build_gpu_loops.h"
#include "compiler/schedule/gpu/gpu_rule.h"
#include "ir/graph/text.h"
#include "ir/tensor/text.h"
#include "support/testing.h"
#include "tests/support/gpu_kernel.h"
#include "tests/support/random_kernel.h"

namespace granary {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string RuleLoops(const std::string& body, Precision precision = Precision::kF32) {
  const TestKernel kernel = KernelOf(body);
  return ExpectComputes(kernel, ByRule(kernel, precision));
}

class Seeded : public testing::TestWithParam<int> {
 protected:
  int64_t Between(int64_t least, int64_t most) { return least + (random_() % (most - least + 1)); }
  bool Flip() { return Between(0, 1) == 1; }

  // Sometimes a multiple of 8, so that wide copies apply, and sometimes symbolic.
  std::string Extent(int64_t least, int64_t most, bool may_vary = true) {
    const int64_t value = Flip() ? Between(least, most) : (Between(least, most) + 7) / 8 * 8;
    if (!may_vary || Between(0, 3) != 0) return std::to_string(value);
    std::string name = Format("n{}", extents_.size());
    extents_[name] = Between(0, 7) == 0 ? 0 : value;
    return name;
  }

  std::string_view FactorType() {
    constexpr std::array<std::string_view, 4> kTypes{"f32", "f32", "f16", "bf16"};
    return kTypes[Between(0, 3)];
  }

  // A parameter of the shape [batch, rows, columns], which may lie transposed in memory.
  std::string Matrix(std::string_view name, std::string_view dtype, const std::string& batch,
                     const std::string& rows, const std::string& columns) {
    if (Between(0, 2) != 0) {
      return Format("%{} = parameter {{dtype={}, shape=[{}, {}, {}]}}\n", name, dtype, batch, rows,
                    columns);
    }
    return Format(
        "%{0}_ = parameter {{dtype={1}, shape=[{2}, {4}, {3}]}}\n"
        "%{0} = transpose %{0}_ {{axes=[0, 2, 1]}}\n",
        name, dtype, batch, rows, columns);
  }

  // The factors are coarse, so even tensor cores multiply them exactly.
  void ExpectRandomTilesCompute(const std::string& body) {
    SCOPED_TRACE(body);
    const TestKernel kernel = KernelOf(body, extents_);
    GpuSchedule schedule = ByRule(kernel);
    const int64_t row_warps = Between(1, 2);
    const int64_t column_warps = Between(1, 2);
    BindingOfResult(kernel, schedule) = TiledGemm{
        .tile = {16 * Between(1, 2) * row_warps, 32 * column_warps, row_warps, column_warps},
        .tile_depth = 16 * Between(1, 2),
        .slots = Between(2, 4),
        .splits = Flip() ? 1 : Between(2, 3),
        .uses_tensor_cores = Flip(),
        .least_blocks = Flip() ? 0 : Between(1, 20)};
    ExpectComputes(kernel, schedule);
  }

  std::mt19937 random_{static_cast<uint32_t>(GetParam())};
  ExtentValues extents_;
};

TEST_P(Seeded, TiledGemmAgreesWithPlainLoops) {
  const std::string_view dtype = FactorType();
  const std::string batch = Extent(1, 2, false) == "1" ? "1" : "2";
  const std::string rows = Extent(1, 50);
  const std::string depth = Extent(1, 70);
  const std::string columns = Extent(1, 70);
  std::string body = Matrix("a", dtype, batch, rows, depth);
  body += Matrix("b", dtype, Flip() ? "1" : batch, depth, columns);
  ExpectRandomTilesCompute(body + Format(R"(
    %bias = parameter {{dtype=f32, shape=[{}]}}
    %p = matmul %a, %b
    %y = add %p, %bias)",
                                         columns));
}

TEST_P(Seeded, ProductsOfBytesAreExact) {
  const std::string rows = Extent(1, 50);
  const int64_t depth = Flip() ? 16 * Between(1, 12) : Between(8, 150);
  const TestKernel plain = KernelOf(Format(R"(
    %a = parameter {{dtype=u8, shape=[{0}, {1}]}}
    %b = parameter {{dtype=i8, shape=[{1}, {2}]}}
    %y = matmul %a, %b)",
                                           rows, depth, Extent(8, 70, false)),
                                    extents_);
  EXPECT_THAT(ExpectComputes(plain, ByRule(plain), 0), HasSubstr("multiply_fragments"));
  const Variant variant{GpuRulePanels(plain.program)};
  TestKernel packed = plain;
  packed.arguments = Packed(plain.arguments, variant);
  const std::string loops =
      ExpectComputes(packed, Ok(GpuRuleSchedule(plain.program, variant, GpuTargets().front())), 0);
  EXPECT_EQ(loops.contains("copy_async(right_tiles"), depth % 4 == 0);
}

TEST_P(Seeded, TiledTransposeAgreesWithPlainLoops) {
  constexpr std::array<std::string_view, 4> kOrders{"0, 2, 3, 1", "0, 3, 1, 2", "3, 2, 1, 0",
                                                    "1, 0, 3, 2"};
  constexpr std::array<std::string_view, 4> kTypes{"f32", "f16", "i64", "u8"};
  const std::array extents{Extent(2, 3, false), Extent(2, 40), Extent(2, 9), Extent(2, 70)};
  const std::string body =
      Format(R"(
    %x = parameter {{dtype={0}, shape=[{1}]}}
    %other = parameter {{dtype={0}, shape=[{1}]}}
    %a = transpose %x {{axes=[{2}]}}
    %b = transpose %other {{axes=[{2}]}}
    %wide_a = cast %a {{dtype=f32}}
    %wide_b = cast %b {{dtype=f32}}
    %y = sub %wide_a, %wide_b)",
             kTypes[Between(0, 3)], Join(extents, ", "), kOrders[Between(0, 3)]);
  SCOPED_TRACE(body);
  const TestKernel kernel = KernelOf(body, extents_);
  GpuSchedule schedule = ByRule(kernel);
  BindingOfResult(kernel, schedule) = TiledTranspose{};
  ExpectComputes(kernel, schedule, 0);
}

TEST_P(Seeded, ImplicitGemmAgreesWithPlainLoops) {
  const int64_t groups = Between(1, 2);
  const int64_t channels = Flip() ? 8 : Between(1, 5);
  const std::string batch = Flip() ? "1" : "n";
  extents_["n"] = 2;
  const std::array numbers{Between(5, 7), Between(1, 3), Between(2, 20), Between(1, 2),
                           Between(0, 2)};
  ExpectRandomTilesCompute(Format(R"(
    %x = parameter {{dtype={0}, shape=[{1}, {5}, 5, {2}]}}
    %w = parameter {{dtype={0}, shape=[{6}, 2, {3}, {7}]}}
    %y = conv %x, %w {{steps=[{8}, 1], dilations=[1, {8}], before=[{9}, 1], after=[1, 0], groups={4}}})",
                                  FactorType(), batch, channels * groups, channels, groups,
                                  numbers[0], numbers[1], numbers[2] * groups, numbers[3],
                                  numbers[4]));
}

TEST_P(Seeded, FlashAttentionAgreesWithPlainLoops) {
  const std::string_view dtype = FactorType();
  const std::string rows = Extent(1, 40);
  const std::string keys = Extent(1, 70);
  const std::string depth = Extent(2, 24, false);
  const std::string columns = Extent(2, 40, false);
  std::string body = Matrix("q", dtype, "2", rows, depth);
  body += Matrix("k", dtype, "2", depth, keys);
  body += Matrix("v", dtype, "2", keys, columns);
  // The logarithm masks about half of the keys, and so some rows whole.
  constexpr std::array<std::string_view, 3> kEmptyRows{"", "zeroes_nan=true", "zeroes_masked=true"};
  const std::string_view empty_rows = kEmptyRows[Between(0, 2)];
  body += Format(R"(
    %x = parameter {{dtype=f32, shape=[{}, {}]}}
    %zero = constant f32[] [0]
    %positive = max %x, %zero
    %bias = log %positive
    %heads = attention %q, %k, %v, %bias {{{}}}
    %y = transpose %heads {{axes=[1, 0, 2]}})",
                 rows, keys, empty_rows);
  SCOPED_TRACE(body);
  const TestKernel kernel = KernelOf(body, extents_);
  GpuSchedule schedule = ByRule(kernel);
  auto& tiles = std::get<FlashAttention>(BindingOfResult(kernel, schedule));
  tiles = {Between(1, 2), 32 * Between(1, 2), Flip()};
  EXPECT_THAT(ExpectComputes(kernel, schedule, tiles.uses_tensor_cores ? kRounded : kExact),
              Not(HasSubstr("global")));
}

TEST_P(Seeded, AttentionMayShareAndSkipItsKeys) {
  const std::string rows = Extent(1, 70);
  const std::string keys = Extent(100, 330);
  const std::string body =
      Format(R"(
    %q = parameter {{dtype=f32, shape=[2, {0}, 8]}}
    %k = parameter {{dtype=f32, shape=[2, 8, {1}]}}
    %v = parameter {{dtype=f32, shape=[2, {1}, 5]}}
    %offset = constant i64[] [{2}]
    %length = constant i64[] [{3}]
    %y = attention %q, %k, %v, %offset, %length {{window=[{4}, 0], is_padded=true, zeroes_masked=true}})",
             rows, keys, Between(-20, 280), Between(60, 400), Flip() ? -1 : 40);
  SCOPED_TRACE(body);
  TestKernel kernel = KernelOf(body, extents_);
  if (TensorData& values = kernel.arguments[2]; Flip() && values.ElementCount() > 0) {
    std::string bytes(values.bytes.view);
    WriteScalar(DType::kF32, bytes.data(), Between(0, values.ElementCount() - 1),
                Scalar::Real(INFINITY));
    values.bytes = SharedBytes::Own(std::move(bytes));
    kernel = MakeTestKernel(Ok(ParseFunction("func {" + body + " return %y }")), kernel.arguments);
  }
  GpuSchedule schedule = ByRule(kernel);
  BindingOfResult(kernel, schedule) = FlashAttention{Between(1, 2), 32, false, Between(0, 3) * 8};
  ExpectComputes(kernel, schedule);
}

TEST_P(Seeded, CrossThreadReductionAgreesWithPlainLoops) {
  constexpr std::array<std::string_view, 5> kBodies{
      "%y = softmax %x {axis=2}", "%y = layer_norm %x {axis=1, epsilon=0.1}",
      "%m = reduce_max %x {axes=[2]}  %y = exp %m", "%y = reduce_sum %x {axes=[1, 2]}",
      "%i = cast %x {dtype=i64}  %y = reduce_min %i {axes=[2]}"};
  const std::string rows = Extent(1, 5);
  const std::string body = Format("%x = parameter {{dtype=f32, shape=[3, {}, {}]}} {}", rows,
                                  Extent(40, 600), kBodies[GetParam() % kBodies.size()]);
  SCOPED_TRACE(body);
  const TestKernel kernel = KernelOf(body, extents_);
  GpuSchedule schedule = ByRule(kernel);
  const int64_t team = int64_t{1} << Between(0, 7);
  std::get<CrossThreadReduction>(BindingOfResult(kernel, schedule)) = {
      team, team > 32 ? team : 32 * Between(1, 3), false, Flip() ? 0 : Between(1, 50)};
  ExpectComputes(kernel, schedule);
}

TEST_P(Seeded, StridedTeamsAgreeWithPlainLoops) {
  constexpr std::array<std::string_view, 3> kBodies{"%y = softmax %x {axis=1}",
                                                    "%y = reduce_sum %x {axes=[0, 1]}",
                                                    "%y = reduce_max %x {axes=[1]}"};
  const std::string columns = Extent(2, 20);
  const std::string body =
      Format("%x = parameter {{dtype=f32, shape=[2, {}, {}]}} {}", Extent(150, 300, false), columns,
             kBodies[GetParam() % kBodies.size()]);
  SCOPED_TRACE(body);
  const TestKernel kernel = KernelOf(body, extents_);
  GpuSchedule schedule = ByRule(kernel);
  const int64_t threads = int64_t{32} << Between(0, 3);
  std::get<CrossThreadReduction>(BindingOfResult(kernel, schedule)) = {
      threads >> Between(1, 5), threads, true, Flip() ? 0 : Between(1, 30)};
  ExpectComputes(kernel, schedule);
}

INSTANTIATE_TEST_SUITE_P(GpuSchedules, Seeded, testing::Range(0, 40));

TEST(GpuRule, AgreesWithPlainLoopsOnRandomKernels) {
  for (uint32_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    const TestKernel kernel = RandomKernel(seed);
    ExpectComputes(kernel, ByRule(kernel));
  }
}

TEST(GpuRule, AgreesWithPlainLoopsOnEveryKindOfAttention) {
  for (uint32_t seed = 0; seed < 80; ++seed) {
    SCOPED_TRACE(seed);
    const TestKernel kernel = AttentionKernel(seed);
    ExpectComputes(kernel, ByRule(kernel));
  }
}

TEST(GpuRule, CoversSymbolicExtentsOfAnySize) {
  for (uint32_t seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    const TestKernel kernel = SymbolicKernel(seed);
    ExpectComputes(kernel, ByRule(kernel));
  }
}

TEST(GpuRule, EachVersionOfAKernelComputesIt) {
  const auto expect_at = [](const std::string& body, std::initializer_list<int64_t> lengths) {
    for (const int64_t n : lengths) {
      SCOPED_TRACE(Format("{} at {}", body, n));
      const TestKernel kernel = KernelOf(body, {{"n", n}});
      EXPECT_FALSE(ByRule(kernel).versions.empty());
      ExpectComputes(kernel, ByRule(kernel));
    }
  };
  expect_at(
      R"(%a = parameter {dtype=f32, shape=[n, 128]}  %b = parameter {dtype=f32, shape=[128, 8]}
               %y = matmul %a, %b)",
      {0, 1, 16, 17, 70});
  expect_at("%x = parameter {dtype=f32, shape=[2, n]}  %y = softmax %x {axis=1}",
            {1, 1023, 1024, 8193});
  expect_at("%x = parameter {dtype=f32, shape=[n, 33]}  %y = reduce_sum %x {axes=[0]}",
            {0, 40, 1100});
  expect_at(
      R"(%q = parameter {dtype=f32, shape=[1, 2, 8]}  %k = parameter {dtype=f32, shape=[1, 8, n]}
               %v = parameter {dtype=f32, shape=[1, n, 8]}  %y = attention %q, %k, %v)",
      {511, 512, 777});
}

std::string Dense(std::string_view dtype) {
  return Format(R"(
    %a = parameter {{dtype={0}, shape=[37, 64]}}
    %b = parameter {{dtype={0}, shape=[64, 40]}}
    %y = matmul %a, %b)",
                dtype);
}

TEST(GpuRule, UsesTensorCoresOnlyWhereThePrecisionAllows) {
  for (const std::string_view dtype : {"f32", "f64", "i32"}) {
    EXPECT_THAT(RuleLoops(Dense(dtype)),
                testing::AllOf(HasSubstr("copy_async"), Not(HasSubstr("multiply_fragments"))));
  }
  EXPECT_THAT(RuleLoops(Dense("f32"), Precision::kTf32), HasSubstr("multiply_fragments"));
  EXPECT_THAT(RuleLoops(Dense("f64"), Precision::kTf32), Not(HasSubstr("multiply_fragments")));
  EXPECT_THAT(RuleLoops(Dense("f16")), HasSubstr("load_matrices_transposed"));
  EXPECT_THAT(RuleLoops(Dense("bf16")), HasSubstr("multiply_fragments"));
}

TEST(GpuRule, UsesSplitKForADeepProductWithFewTiles) {
  const TestKernel kernel = KernelOf(R"(
    %a = parameter {dtype=f32, shape=[1, 2048]}
    %b = parameter {dtype=f32, shape=[2048, 20]}
    %y = matmul %a, %b)");
  GpuSchedule schedule = ByRule(kernel);
  EXPECT_GT(std::get<TiledGemm>(BindingOfResult(kernel, schedule)).splits, 1);
  ExpectComputes(kernel, schedule);
}

// One running total of so many equal terms would be wrong in the fifth digit.
TEST(GpuSchedules, SumInBlocks) {
  constexpr int64_t kTerms = 6000;
  const auto expect_accurate = [&](const std::string& body, const Binding& binding) {
    for (const std::string& terms : {std::to_string(kTerms), std::string("n")}) {
      const TestKernel kernel = KernelOf(Format(R"(
          %row = parameter {{dtype=f32, shape=[1, {0}]}}
          %tenth = constant f32[] [0.1]
          %left = broadcast %tenth {{shape=[1, {0}]}}
          %right = broadcast %tenth {{shape=[{0}, 8]}}
          {1})",
                                                terms, body),
                                         {{"n", kTerms}});
      GpuSchedule schedule = ByRule(kernel);
      BindingOfResult(kernel, schedule) = binding;
      ExpectComputes(kernel, schedule, 1e-5);
    }
  };
  expect_accurate("%y = reduce_sum %left {axes=[1]}", CrossThreadReduction{1, 32});
  expect_accurate("%y = matmul %left, %right", TiledGemm{.tile = {16, 32, 1, 1}, .tile_depth = 16});
  expect_accurate("%q = broadcast %tenth {shape=[1, 1]}  %y = attention %q, %row, %right",
                  FlashAttention{1, 32, false});
}

TEST(GpuRule, KeepsMaskedAndGroupedAttentionInOneLaunch) {
  EXPECT_THAT(RuleLoops(R"(
    %q = parameter {dtype=f32, shape=[1, 4, 9, 8]}
    %k = parameter {dtype=f32, shape=[1, 2, 8, 40]}
    %v = parameter {dtype=f32, shape=[1, 2, 40, 8]}
    %offset = constant i64[] [-2]
    %length = constant i64[] [5]
    %y = attention %q, %k, %v, %offset, %length
         {window=[3, 0], groups=2, is_padded=true, softcap=2, zeroes_masked=true})"),
              Not(HasSubstr("global")));
}

TEST(GpuRule, GivesEachThreadOfAnElementwiseKernelAVector) {
  EXPECT_THAT(RuleLoops("%x = parameter {dtype=f32, shape=[7, 33]}  %y = exp %x"),
              HasSubstr("vector lane < 4"));
}

// Calls `edit` on each block, the innermost first.
void EditBlocks(Block& block, const std::function<void(Block&)>& edit) {
  for (Statement& statement : block) {
    if (auto* loop = std::get_if<For>(&statement)) EditBlocks(loop->body, edit);
    if (auto* branch = std::get_if<If>(&statement)) EditBlocks(branch->then, edit);
  }
  edit(block);
}

// What the interpreter says without each intrinsic of `kind` in turn.
std::vector<std::string> MessagesWithout(IntrinsicKind kind, const std::string& body) {
  const TestKernel kernel = KernelOf(body);
  std::vector<std::string> messages;
  for (size_t seen = 1; seen > messages.size();) {
    LoopKernel loops = Ok(BuildLoops(kernel.program, ByRule(kernel)));
    seen = 0;
    EditBlocks(loops.body, [&](Block& block) {
      std::erase_if(block, [&](const Statement& statement) {
        const auto* intrinsic = std::get_if<Intrinsic>(&statement);
        return intrinsic != nullptr && intrinsic->kind == kind && seen++ == messages.size();
      });
    });
    messages.push_back(MessageOf(ErrorOf(kernel, loops, kExact)));
  }
  return messages;
}

TEST(GpuSchedules, NeedEveryBarrierAndEveryWait) {
  const std::string attention = R"(
    %q = parameter {dtype=f32, shape=[1, 20, 16]}
    %k = parameter {dtype=f32, shape=[1, 16, 72]}
    %v = parameter {dtype=f32, shape=[1, 72, 8]}
    %y = attention %q, %k, %v)";
  const std::string softmax =
      "%x = parameter {dtype=f32, shape=[2, 999]}  %y = softmax %x {axis=1}";
  const auto races = [](size_t count) {
    return testing::AllOf(testing::SizeIs(count), testing::Each(HasSubstr("a race on")));
  };
  EXPECT_THAT(MessagesWithout(IntrinsicKind::kBarrier, Dense("f16")), races(1));
  EXPECT_THAT(MessagesWithout(IntrinsicKind::kAwaitCopies, Dense("f32")), races(1));
  EXPECT_THAT(MessagesWithout(IntrinsicKind::kBarrier, attention), races(2));
  EXPECT_THAT(MessagesWithout(IntrinsicKind::kAwaitCopies, attention), races(2));
  EXPECT_THAT(MessagesWithout(IntrinsicKind::kBarrier, softmax), races(2));
}

TEST(GpuRule, SeesNoSoftmaxAmongIntegers) {
  const TensorProgram program = Ok(ParseProgram(R"(
    i32 w[i < 8, j < 8]
    i32 x[i < 8, j < 8]
    i32 largest[i < 8, j < 8] = reduce max[k < 8] x[i, k]
    i32 y[i < 8, j < 8] = reduce add[k < 8] largest[i, k] * w[k, j]
    return [y])"));
  EXPECT_EQ(MessageOf(GpuRuleSchedule(program, {}, GpuTargets().front())), "(no error)");
}

TEST(BuildGpuLoops, RefusesBindingsThatDoNotSuit) {
  const TestKernel kernel = KernelOf(Dense("f64"));
  const auto message_with = [&](const Binding& binding) {
    GpuSchedule schedule = ByRule(kernel);
    BindingOfResult(kernel, schedule) = binding;
    return MessageOf(BuildLoops(kernel.program, schedule));
  };
  EXPECT_THAT(message_with(ThreadPerTile{100}), HasSubstr("100 threads"));
  EXPECT_THAT(message_with(CrossThreadReduction{24, 96}), HasSubstr("no teams of 24"));
  EXPECT_THAT(message_with(FlashAttention{2, 32}), HasSubstr("no attention"));
  EXPECT_THAT(message_with(TiledGemm{{16, 24, 1, 1}, 16}), HasSubstr("cannot multiply"));
  EXPECT_THAT(message_with(TiledGemm{{64, 64, 2, 2}, 64}), HasSubstr("bytes"));
  EXPECT_THAT(message_with(TiledGemm{{16, 32, 1, 1}, 16, 3, 1, true}), HasSubstr("f64"));
}

}  // namespace
}  // namespace granary
