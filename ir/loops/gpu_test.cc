#include <map>
#include <numeric>

#include "ir/loops/fragments.h"
#include "ir/loops/interpreter.h"
#include "ir/loops/text.h"
#include "ir/text/testing.h"

namespace granary {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Two blocks of two warps, which read x and fill y.
std::string KernelWith(std::string_view body) {
  return Format(R"(kernel(f32 x[128]) (f32 y[128]) {{
    blocks b < 2 {{
      shared f32 s[256]
      threads t < 64 {{
        registers f32 r[10]
        {}
      }}
    }}
  }})",
                body);
}

Result<std::vector<float>> RunWith(std::string_view body) {
  std::vector<float> x(128);
  std::ranges::iota(x, 0);
  const std::string_view bytes(reinterpret_cast<const char*>(x.data()), x.size() * sizeof(float));
  const LoopKernel kernel = GRANARY_TRY(ParseLoopKernel(KernelWith(body)));
  GRANARY_TRY(Interpret(kernel, {&bytes, 1}))
  [0].copy(reinterpret_cast<char*>(x.data()), bytes.size());
  return x;
}

TEST(GpuInterpreter, ThreadsExchangeValuesThroughABarrierOrAShuffle) {
  const auto reversed = Ok(RunWith("s[t] = x[b * 64 + t]  barrier()  y[b * 64 + t] = s[63 - t]"));
  EXPECT_THAT((std::array{reversed[0], reversed[63], reversed[64]}), ElementsAre(63, 0, 127));
  const auto swapped = Ok(RunWith("shuffle(r[0], x[b * 64 + t], 5)  y[b * 64 + t] = r[0]"));
  EXPECT_THAT((std::array{swapped[0], swapped[4], swapped[96]}), ElementsAre(5, 1, 101));
}

TEST(GpuInterpreter, CountsSectorsAndBankConflicts) {
  const auto traffic_of = [](std::string_view body) {
    const std::string x(128 * sizeof(float), '\0');
    Traffic traffic;
    Ok(Interpret(Ok(ParseLoopKernel(KernelWith(body))), std::array<std::string_view, 1>{x}, {},
                 &traffic));
    return traffic;
  };
  using testing::FieldsAre;
  // Each of the four warps stores 128 bytes in four sectors.
  EXPECT_THAT(traffic_of("y[b * 64 + t] = x[t]"), FieldsAre(1024, 1024, 0, 0));
  EXPECT_THAT(traffic_of("y[b * 64 + t] = x[t + 1]"), FieldsAre(1024, 1024 + (4 * 32), 0, 0));
  EXPECT_THAT(traffic_of("y[b * 64 + t] = x[t * 2]"), FieldsAre(1024, 512 + 1024, 0, 0));
  EXPECT_THAT(traffic_of("y[b * 64 + t] = x[0]"), FieldsAre(512 + (4 * 4), 512 + (4 * 32), 0, 0));
  EXPECT_THAT(traffic_of("s[t * 4] = 0_f32  y[b * 64 + t] = 0_f32"), FieldsAre(512, 512, 16, 12));
  EXPECT_THAT(traffic_of("vector i < 4 { s[t * 4 + i] = 0_f32 }  y[b * 64 + t] = 0_f32"),
              FieldsAre(512, 512, 16, 0));
}

TEST(GpuInterpreter, RunsTheVersionThatTheExtentsChoose) {
  const auto kernel_with = [](std::string_view condition) {
    const auto launch = [](int value) {
      return Format("global i64 spare[1] blocks b < 1 {{ threads t < 32 {{ y[t] = {} }} }}", value);
    };
    return ParseLoopKernel(Format("kernel[n]() (i64 y[32]) {{ if {} {{ {} }} else {{ {} }} }}",
                                  condition, launch(1), launch(2)));
  };
  const LoopKernel kernel = Ok(kernel_with("less(n, 5)"));
  EXPECT_EQ(Ok(Interpret(kernel, {}, std::array<int64_t, 1>{4}))[0][0], 1);
  EXPECT_EQ(Ok(Interpret(kernel, {}, std::array<int64_t, 1>{5}))[0][0], 2);
  EXPECT_THAT(MessageOf(kernel_with("less(y[0], 5)")), HasSubstr("not known before"));
}

TEST(GpuInterpreter, CopiesArriveGroupByGroup) {
  const std::string copies = R"(
    copy_async(s[t], x[t], 1, less(t, 9))  commit_copies()
    copy_async(s[64 + t], x[t], 1, true)  commit_copies()
    await_copies(1))";
  const auto first = Ok(RunWith(copies + " y[b * 64 + t] = s[t]  await_copies(0)"));
  EXPECT_THAT((std::array{first[8], first[9]}), ElementsAre(8, 0));
  EXPECT_THAT(MessageOf(RunWith(copies + " y[b * 64 + t] = s[64 + t]")),
              HasSubstr("still being copied"));
  EXPECT_THAT(MessageOf(RunWith(copies + " y[b * 64 + t] = s[t]")), HasSubstr("under way"));
}

TEST(GpuInterpreter, ReportsEachKindOfMistake) {
  for (const auto& [body, message] : std::map<std::string, std::string>{
           {"s[t] = x[t]  y[b * 64 + t] = s[63 - t]", "a race on s[63]: thread 0 of block 0 reads"},
           {"s[t] = x[t]  barrier()  r[0] = s[0]  s[t] = r[0]", "a race on s[0]"},
           {"y[t] = x[t]",
            "thread 0 of block 1 writes it, and it was written by thread 0 of block 0"},
           {"y[b] = x[t]", "thread 1 of block 0 writes"},
           {"s[t * 5] = x[t]", "s[260] does not exist"},
           {"y[b * 64 + t] = s[t]", "read before it is written"},
           {"if less(t, 40) { barrier() }", "only 40 of 64 threads reach a barrier"},
           {"for i < t { barrier() }", "only 63 of 64"},
           {"if less(t, 40) { shuffle(r[0], x[t], 1) }", "only part of a warp reaches shuffle"},
           {"copy_async(s[t * 4], x[t], 4, true)", "not aligned"},
           {"load_matrices(r[0], s[t])", "not aligned"}}) {
    EXPECT_THAT(MessageOf(RunWith(body)), HasSubstr(message)) << body;
  }
}

TEST(GpuVerifier, RefusesWhatNoGpuCouldRun) {
  for (const auto& [body, message] : std::map<std::string, std::string>{
           {"threads u < 32 { }", "not in one over blocks"},
           {"shared f32 inner[4]", "neither a block's memory"},
           {"thread f32 inner[4]", "neither a block's memory"},
           {"copy_async(r[0], x[0], 1, true)", "cannot reach 'r'"},
           {"copy_async(s[0], x[0], 3, true)", "do not suit"},
           {"shuffle(r[0], x[0], 32)", "do not suit"},
           {"load_matrices_transposed(r[0], s[0])", "do not suit"}}) {
    EXPECT_THAT(MessageOf(ParseLoopKernel(KernelWith(body))), HasSubstr(message)) << body;
  }
  EXPECT_THAT(MessageOf(ParseLoopKernel("kernel() () { blocks b < 1 { threads t < 33 { } } }")),
              HasSubstr("33 threads"));
  EXPECT_THAT(MessageOf(ParseLoopKernel("kernel() () { for i < 1 { barrier() } }")),
              HasSubstr("not in a loop over threads"));
}

TEST(IntrinsicTable, EveryNameRoundTrips) {
  using enum IntrinsicKind;
  for (const IntrinsicKind kind : {kBarrier, kCopyAsync, kCommitCopies, kAwaitCopies, kShuffle,
                                   kLoadMatrices, kLoadMatricesTransposed, kMultiplyFragments}) {
    EXPECT_EQ(IntrinsicNamed(Name(kind)), kind) << Name(kind);
  }
}

TEST(GpuText, SurvivesMutation) {
  const std::string text = KernelWith(R"(
    copy_async(s[t * 4], x[0], 4, less(t, 3))  commit_copies()  await_copies(0)  barrier()
    load_matrices(r[4], s[t * 4])  multiply_fragments(r[0], r[4], r[8])  shuffle(r[0], r[1], 2))");
  ExpectRobustRoundTrip(Print(Ok(ParseLoopKernel(text))), ParseLoopKernel);
}

// Lane 6 has the manual's groupID 1 and threadID_in_group 2.
TEST(Fragments, AreLaidOutAsInThePtxManual) {
  const auto places = [](const FragmentLayout& layout) {
    std::string text;
    for (int64_t element = 0; element < layout.ElementsPerLane(); ++element) {
      const auto [line, position] = layout.PlaceOf(6, element);
      text += Format("({}, {})", Print(line), Print(position));
    }
    return text;
  };
  const FragmentLayouts half = FragmentsOf(DType::kF16);
  EXPECT_EQ(places(half.left), "(1, 4)(1, 5)(9, 4)(9, 5)(1, 12)(1, 13)(9, 12)(9, 13)");
  EXPECT_EQ(places(half.right), "(1, 4)(1, 5)(1, 12)(1, 13)");
  EXPECT_EQ(places(half.sums), "(1, 4)(1, 5)(9, 4)(9, 5)");
  const FragmentLayouts tf32 = FragmentsOf(DType::kF32);
  EXPECT_EQ(places(tf32.left), "(1, 2)(9, 2)(1, 6)(9, 6)");
  EXPECT_EQ(places(tf32.right), "(1, 2)(1, 6)");
  EXPECT_EQ(places(tf32.sums), places(half.sums));
}

}  // namespace
}  // namespace granary
