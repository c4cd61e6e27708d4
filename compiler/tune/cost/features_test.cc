#include "compiler/tune/cost/features.h"

#include <cmath>

#include "compiler/schedule/common/build_loops.h"
#include "compiler/tune/cost/locality.h"
#include "ir/loops/text.h"
#include "support/testing.h"
#include "tests/support/random_kernel.h"

namespace granary {
namespace {

TEST(Features, AreFiniteAndEquallyManyForAnyLoops) {
  std::set<size_t> counts;
  for (uint32_t seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const TestKernel kernel = seed % 2 == 0 ? RandomKernel(seed) : SymbolicKernel(seed);
    const LoopKernel loops = Ok(BuildLoops(kernel.program, RandomSchedule(kernel.program, random)));
    const Features features =
        FeaturesOf(loops, {.variables = kernel.variables, .vector_bytes = 32, .workers = 3});
    for (const float feature : features) ASSERT_TRUE(std::isfinite(feature)) << seed;
    counts.insert(features.size());
  }
  EXPECT_THAT(counts, testing::ElementsAre(44)) << "another count needs another kFeatureVersion";
}

TEST(CountRuns, FollowsBranchesAndVariables) {
  const LoopKernel kernel = Ok(ParseLoopKernel(R"(kernel() (f32 y[1]) {
    for i < 4800 { if less(i, 1200) { for j < 5 { y[0] = 0_f32 } } }
  })"));
  const Block& then = std::get<If>(std::get<For>(kernel.body[0]).body[0]).then;
  EXPECT_EQ(CountRuns(kernel.body, {}).at(&std::get<For>(then[0]).body), 6000);
}

TEST(Locality, SeesWhatOutgrowsACache) {
  const auto missed_bytes = [](int64_t length, int64_t stride) {
    const For again{LoopKind::kSerial, "again", 100};
    const For along{LoopKind::kSerial, "i", length};
    const MemoryAccess access{Expr::Variable("i") * stride, 4, 4.0 * length * stride};
    return LocalityOf({&access, 1}, {{&again, &along}}, {}).missed_bytes;
  };
  using testing::DoubleNear;
  const auto reused = DoubleNear(0.04, 1e-3);
  EXPECT_THAT(missed_bytes(1000, 1), testing::Each(reused));
  EXPECT_THAT(missed_bytes(100'000, 1), testing::ElementsAre(4, 4, reused));
  EXPECT_THAT(missed_bytes(100'000, 32), testing::Each(64));
}

}  // namespace
}  // namespace granary
