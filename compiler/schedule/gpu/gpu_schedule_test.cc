#include <functional>

#include "compiler/schedule/gpu/build_gpu_loops.h"
#include "compiler/schedule/gpu/gpu_rule.h"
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

using testing::HasSubstr;
using testing::Not;

using Extents = std::map<std::string, int64_t>;

// TF32 and 16-bit floats keep 11 bits, or bf16 8, and attention rounds its probabilities to them.
constexpr double kExact = 1e-4;
constexpr double kRounded = 1e-2;

// In steps of 1/16, which every type of float holds exactly.
TensorData CoarseNumbers(DType dtype, const std::vector<int64_t>& shape, std::mt19937& random) {
  const int64_t count = ElementCount(ToShape(shape)).value().integer;
  std::string bytes(count * ByteSize(dtype), '\0');
  for (int64_t i = 0; i < count; ++i) {
    const double value = (static_cast<double>(random() % 33) - 16) / (IsFloat(dtype) ? 16 : 1);
    WriteScalar(dtype, bytes.data(), i, Expr::Number(dtype, value).value());
  }
  return {dtype, shape, SharedBytes::Own(std::move(bytes))};
}

TestKernel KernelOf(const std::string& body, const Extents& extents = {}) {
  const Function function = Ok(ParseFunction("func {" + body + " return %y }"));
  std::mt19937 random(1);
  std::vector<TensorData> arguments;
  for (const NodeId id : function.Parameters()) {
    std::vector<int64_t> shape;
    for (const Expr& extent : function[id].info.shape)
      shape.push_back(extent.AsInteger() ? *extent.AsInteger() : extents.at(extent.name()));
    arguments.push_back(CoarseNumbers(function[id].info.dtype, shape, random));
  }
  return MakeTestKernel(function, arguments);
}

GpuSchedule ByRule(const TestKernel& kernel, Precision precision = Precision::kF32) {
  return Ok(GpuRuleSchedule(kernel.program, {.precision = precision}, GpuTargets().front()));
}

Binding& BindingOfResult(const TestKernel& kernel, GpuSchedule& schedule) {
  return schedule.bindings[kernel.program.results.front().operation];
}

Result<double> ErrorOf(const TestKernel& kernel, const LoopKernel& loops, double tolerance) {
  std::vector<std::string_view> arguments;
  for (const TensorData& argument : kernel.arguments) arguments.push_back(argument.bytes.view);
  TensorData actual = kernel.expected;
  actual.bytes = SharedBytes::Own(GRANARY_TRY(Interpret(loops, arguments, kernel.variables))[0]);
  return Compare(actual, kernel.expected, tolerance);
}

// Returns the loops.
std::string ExpectComputes(const TestKernel& kernel, const GpuSchedule& schedule,
                           double tolerance = kExact) {
  const LoopKernel loops = Ok(BuildLoops(kernel.program, schedule));
  std::string text = Print(loops);
  EXPECT_EQ(Ok(WithContext(text, ParseLoopKernel(text))), loops);
  EXPECT_EQ(MessageOf(ErrorOf(kernel, loops, tolerance)), "(no error)") << text;
  return text;
}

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
        .uses_tensor_cores = Flip()};
    ExpectComputes(kernel, schedule);
  }

  std::mt19937 random_{static_cast<uint32_t>(GetParam())};
  Extents extents_;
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
      team, team > 32 ? team : 32 * Between(1, 3)};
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
