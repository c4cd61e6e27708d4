// Resizing an axis whose positions float32 cannot tell apart.

#include <numeric>

#include "tests/numerics/models.h"

namespace granary {
namespace {

TEST(LongAxis, IsResizedExactlyWhetherItsExtentIsFixedOrSymbolic) {
  constexpr int64_t kLength = 5'592'407;  // Three times this is odd, and above 2^24.
  std::vector<float> ramp(kLength);
  std::ranges::iota(ramp, 0);
  for (const std::string& extent : {std::to_string(kLength), std::string("n")}) {
    const std::vector<double> tripled = RunText(
        Format(R"((float[{}] x) => (y) <float[1] k = {{3}}> {{ y = Resize(x, "", k) }})", extent),
        {Floats({kLength}, ramp)});
    ASSERT_EQ(tripled.size(), 3 * kLength);
    for (size_t i = 0; i < tripled.size(); ++i) ASSERT_EQ(tripled[i], ramp[i / 3]) << i;
  }
}

TEST(LongAxis, IsInterpolatedBetweenTheRightNeighbours) {
  constexpr int64_t kLength = 9'000'001;
  std::vector<float> teeth(kLength);
  for (int64_t i = 0; i < kLength; ++i) teeth[i] = static_cast<float>(i % 2);
  const std::vector<double> shrunk = RunText(R"((float[n] x) => (y) <int64[1] size = {8}> {
      y = Resize<mode="linear", coordinate_transformation_mode="align_corners">(x, "", "", size) })",
                                             {Floats({kLength}, teeth)});
  for (int i = 0; i < 8; ++i)
    EXPECT_NEAR(shrunk[i], std::abs(std::remainder(i * (kLength - 1) / 7.0, 2)), 1e-6) << i;
}

}  // namespace
}  // namespace granary
