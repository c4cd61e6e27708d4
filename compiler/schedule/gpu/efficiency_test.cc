// What the rules' schedules ask of a GPU, by counts rather than times: the share of the bytes moved
// that are used, bank conflicts, and thread blocks.

#include <algorithm>

#include "compiler/lower/lower.h"
#include "compiler/schedule/gpu/build_gpu_loops.h"
#include "compiler/schedule/gpu/gpu_rule.h"
#include "ir/expr/simplify.h"
#include "ir/graph/text.h"
#include "support/testing.h"
#include "tests/support/gpu_kernel.h"

namespace granary {
namespace {

constexpr double kLeastShare = 0.8;

Traffic TrafficOf(const TestKernel& kernel, const GpuSchedule& schedule) {
  Traffic traffic;
  Ok(ErrorOf(kernel, Ok(BuildLoops(kernel.program, schedule)), kRounded, &traffic));
  return traffic;
}

double UsedShare(const Traffic& traffic) {
  return static_cast<double>(traffic.used_bytes) / traffic.moved_bytes;
}

std::string Unary(std::string_view dtype, std::string_view shape, std::string_view node) {
  if (dtype == "f32" || node.starts_with("transpose"))
    return Format("%x = parameter {{dtype={}, shape=[{}]}} %y = {}", dtype, shape, node);
  return Format(R"(%narrow = parameter {{dtype={0}, shape=[{1}]}} %x = cast %narrow {{dtype=f32}}
                   %wide = {2} %y = cast %wide {{dtype={0}}})",
                dtype, shape, node);
}

TEST(GpuTraffic, MostBytesThatMoveAreUsed) {
  const std::pair<std::string_view, std::string_view> kernels[] = {
      {"256, 192", "transpose %x {axes=[1, 0]}"},
      {"n, 192", "transpose %x {axes=[1, 0]}"},
      {"2, 3, 64, 64", "transpose %x {axes=[0, 2, 3, 1]}"},
      {"2, 16, 16, 96", "transpose %x {axes=[0, 3, 1, 2]}"},
      {"2, 48, 4, 64", "transpose %x {axes=[0, 2, 1, 3]}"},
      {"48, 16, 64", "transpose %x {axes=[2, 1, 0]}"},
      {"48, 16, 64", "reduce_sum %x {axes=[0]}"},
      {"16, 48, 64", "reduce_max %x {axes=[1]}"},
      {"8, 16, 512", "reduce_sum %x {axes=[2]}"},
      {"1024, 64", "reduce_sum %x {axes=[1]}"},
      {"48, 16, 64", "reduce_sum %x {axes=[0, 2]}"},
      {"2048, 64", "reduce_sum %x {axes=[0]}"},
      {"16384, 4", "reduce_sum %x {axes=[0]}"},
      {"n, 256", "reduce_sum %x {axes=[0, 1]}"},
      {"1, 32768", "softmax %x {axis=1}"},
      {"4, n", "softmax %x {axis=1}"},
      {"256, 64", "softmax %x {axis=0}"},
      {"n, 192", "layer_norm %x {axis=1, epsilon=0.1}"},
      {"77, 333", "exp %x"},
      {"n, 77", "exp %x"}};
  for (const std::string_view dtype : {"f32", "f16"}) {
    for (const auto& [shape, node] : kernels) {
      const TestKernel kernel = KernelOf(Unary(dtype, shape, node), {{"n", 128}});
      const Traffic traffic = TrafficOf(kernel, ByRule(kernel));
      SCOPED_TRACE(Format("{} of {}[{}]", node, dtype, shape));
      EXPECT_GE(UsedShare(traffic), kLeastShare);
    }
  }
}

TEST(GpuTraffic, APlainTransposeWastesMostOfIt) {
  const TestKernel kernel = KernelOf(Unary("f32", "256, 192", "transpose %x {axes=[1, 0]}"));
  GpuSchedule schedule = ByRule(kernel);
  const Traffic tiled = TrafficOf(kernel, schedule);
  EXPECT_GT(tiled.shared_passes, 0);
  EXPECT_EQ(tiled.bank_conflicts, 0);
  BindingOfResult(kernel, schedule) = ThreadPerTile{};
  EXPECT_LT(UsedShare(TrafficOf(kernel, schedule)), 0.25);
}

TEST(GpuTraffic, AProductsTilesHaveFewConflicts) {
  const TestKernel kernel = KernelOf(R"(%a = parameter {dtype=f16, shape=[64, 64]}
    %b = parameter {dtype=f16, shape=[64, 64]}  %y = matmul %a, %b)");
  const Traffic traffic = TrafficOf(kernel, ByRule(kernel));
  EXPECT_GE(UsedShare(traffic), kLeastShare);
  EXPECT_LT(traffic.bank_conflicts, traffic.shared_passes / 10);
}

TEST(GpuTraffic, CausalAttentionSkipsTheKeysThatItMasks) {
  const auto passes = [](std::string_view window) {
    const TestKernel kernel = KernelOf(Format(R"(
      %q = parameter {{dtype=f32, shape=[1, 256, 8]}}  %k = parameter {{dtype=f32, shape=[1, 8, 256]}}
      %v = parameter {{dtype=f32, shape=[1, 256, 8]}}  %offset = constant i64[] [0]
      %y = attention %q, %k, %v, %offset {{window=[{}]}})",
                                              window));
    return static_cast<double>(TrafficOf(kernel, ByRule(kernel)).shared_passes);
  };
  EXPECT_LT(passes("-1, 0"), 0.6 * passes("-1, 256"));
  EXPECT_LT(passes("16, 0"), 0.3 * passes("-1, 256"));
}

// Returns the most blocks in a launch that runs at these extents.
int64_t MostBlocks(const Block& code, const Bindings& extents) {
  const auto value = [&](const Expr& expr) {
    return Simplify(Substitute(expr, extents)).AsInteger().value();
  };
  int64_t most = 0;
  for (const Statement& statement : code) {
    if (const For* launch = AsLaunch(statement)) most = std::max(most, value(launch->extent));
    if (const auto* versions = std::get_if<If>(&statement)) {
      const Block& chosen = value(versions->condition) != 0 ? versions->then : versions->otherwise;
      most = std::max(most, MostBlocks(chosen, extents));
    }
  }
  return most;
}

// `body` has one extent N, which is tried both as each of these numbers and as a symbol.
void ExpectFills(const std::string& body, std::initializer_list<int64_t> lengths) {
  const Target target = Ok(TargetNamed("cuda:sm_90"));
  const auto loops_with = [&](const std::string& extent) {
    std::string text = "func {" + body + " return %y }";
    while (text.contains('N')) text.replace(text.find('N'), 1, extent);
    const TensorProgram program = Ok(Lower(Ok(ParseFunction(text))));
    return Ok(BuildLoops(program, Ok(GpuRuleSchedule(program, {}, target))));
  };
  const LoopKernel symbolic = loops_with("n");
  for (const int64_t n : lengths) {
    SCOPED_TRACE(Format("{} at {}", body, n));
    EXPECT_GE(MostBlocks(loops_with(std::to_string(n)).body, {}), 132);
    EXPECT_GE(MostBlocks(symbolic.body, {{symbolic.variables[0], n}}), 132) << "as a symbol";
  }
}

TEST(GpuOccupancy, EnoughWorkFillsTheMultiprocessors) {
  for (const char* dtype : {"f32", "f16"}) {
    ExpectFills(Format(R"(%a = parameter {{dtype={0}, shape=[N, 4096]}}
      %b = parameter {{dtype={0}, shape=[4096, 1024]}}  %y = matmul %a, %b)",
                       dtype),
                {1, 16, 17, 100, 129, 500, 513, 1024, 2048, 4096, 20000});
    ExpectFills(Format(R"(%x = parameter {{dtype={0}, shape=[N, 7, 7, 512]}}
      %w = parameter {{dtype={0}, shape=[3, 3, 512, 512]}}
      %y = conv %x, %w {{steps=[1, 1], dilations=[1, 1], before=[1, 1], after=[1, 1], groups=1}})",
                       dtype),
                {1, 8, 32, 256});
  }
  ExpectFills(
      R"(%q = parameter {dtype=f16, shape=[8, 4, 128]}  %k = parameter {dtype=f16, shape=[8, 128, N]}
                 %v = parameter {dtype=f16, shape=[8, N, 128]}  %y = attention %q, %k, %v)",
      {4096, 100000});
  ExpectFills(
      R"(%q = parameter {dtype=f16, shape=[12, N, 64]}  %k = parameter {dtype=f16, shape=[12, 64, N]}
                 %v = parameter {dtype=f16, shape=[12, N, 64]}  %y = attention %q, %k, %v)",
      {384, 512, 4096});
  const auto fills = [](std::string_view shape, std::string_view node,
                        std::initializer_list<int64_t> lengths) {
    ExpectFills(Unary("f32", shape, node), lengths);
  };
  fills("N", "reduce_sum %x {axes=[0]}", {1 << 20, 67'000'000});
  fills("1, N", "softmax %x {axis=1}", {151'936});
  fills("N, 32000", "softmax %x {axis=1}", {8, 131, 132, 1000});
  fills("N, 768", "layer_norm %x {axis=1, epsilon=0.1}", {1024, 50000});
  fills("N, 1024", "reduce_sum %x {axes=[0]}", {1024, 16384});
  fills("256, N", "reduce_sum %x {axes=[0]}", {4224, 30000, 40000, 140000});
  fills("N, 3", "reduce_max %x {axes=[0]}", {1 << 20});
  fills("N, 1024", "transpose %x {axes=[1, 0]}", {1024});
  fills("N", "exp %x", {1 << 20});
  fills("N", "cumulative_sum %x", {1 << 20});
  fills("1, N", "arg_top_k %x {axis=1, shape=[50]}", {151'936});
}

}  // namespace
}  // namespace granary
