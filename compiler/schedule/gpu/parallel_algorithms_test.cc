// Sorts, running sums and scatters on a GPU, against their sequential loops.

#include <random>

#include "compiler/schedule/gpu/build_gpu_loops.h"
#include "ir/tensor/text.h"
#include "support/testing.h"
#include "tests/support/gpu_kernel.h"

namespace granary {
namespace {

// The program goes through its text, as it does between tasks. `body` has the extent n, which is
// tried both as a number and as a symbol.
void ExpectAsSequential(std::string_view body, int64_t n) {
  for (const std::string& extent : {std::to_string(n), std::string("n")}) {
    std::string text(body);
    while (text.contains('N')) text.replace(text.find('N'), 1, extent);
    SCOPED_TRACE(Format("{} at {}", text, n));
    TestKernel kernel = KernelOf(text, {{"n", n}});
    const TensorProgram parsed = Ok(ParseProgram(Print(kernel.program)));
    EXPECT_EQ(parsed, kernel.program);
    ExpectComputes(kernel, ByRule(kernel), 0);
  }
}

TEST(ParallelAlgorithms, SortStably) {
  std::mt19937 random(1);
  for (const int64_t n : {1, 7, 128, 129, 300, 2048, 2100}) {
    const std::string_view dtype = n % 2 == 0 ? "f32" : "i64";
    const std::string x = Format("%x = parameter {{dtype={}, shape=[{}, N, {}]}}", dtype,
                                 n < 500 ? 2 : 1, n < 200 ? 3 : 1);
    ExpectAsSequential(Format("{} %y = arg_sort %x {{axis=1}}", x), n);
    ExpectAsSequential(Format("{} %y = arg_top_k %x {{axis=1, descends=true, shape=[{}]}}", x,
                              1 + (random() % std::min<int64_t>(n, 200))),
                       n);
  }
}

TEST(ParallelAlgorithms, GiveRunningSums) {
  for (const int64_t n : {0, 1, 32, 33, 256, 700, 4096, 6500}) {
    for (const char* type : {"f32, shape=[2, N, 1]", "i64, shape=[1, N, 3]"}) {
      ExpectAsSequential(
          Format("%x = parameter {{dtype={}}} %y = cumulative_sum %x {{axis=1}}", type), n);
    }
  }
  ExpectAsSequential("%x = parameter {dtype=f32, shape=[33, N]} %y = cumulative_sum %x", 4100);
}

// Every row has many updates, and some are named from the end.
TEST(ParallelAlgorithms, ScatterInOrder) {
  for (const char* op : {"scatter", "scatter_add", "scatter_mul", "scatter_min", "scatter_max"}) {
    for (const int64_t n : {0, 1, 40, 300}) {
      ExpectAsSequential(Format(R"(
          %x = parameter {{dtype=f32, shape=[20, 3]}}
          %at = parameter {{dtype=i64, shape=[N]}}
          %updates = parameter {{dtype=f32, shape=[N, 3]}}
          %y = {} %x, %at, %updates)",
                                op),
                         n);
    }
  }
}

TEST(ParallelAlgorithms, RefuseWhatHasNone) {
  const TestKernel kernel =
      KernelOf("%x = parameter {dtype=f32, shape=[4]} %y = cumulative_product %x");
  EXPECT_THAT(MessageOf(BuildLoops(kernel.program, ByRule(kernel))),
              testing::HasSubstr("depend on each other"));
  EXPECT_THAT(MessageOf(ParseProgram(
                  "f32 x[i < 2] f32 y[i < 2] = computes prefix_sum[x] along 1 {} return [y]")),
              testing::HasSubstr("does not suit"));
}

}  // namespace
}  // namespace granary
