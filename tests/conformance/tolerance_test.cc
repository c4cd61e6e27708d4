#include "tests/conformance/tolerance.h"

#include <limits>

#include "support/testing.h"

namespace granary::conformance {
namespace {

TensorData Floats(const std::vector<float>& elements) {
  return TensorData::Of(DType::kF32, {std::ssize(elements)}, elements);
}

TEST(CheckClose, HoldsEachElementToItsOwnSize) {
  EXPECT_TRUE(CheckClose(Floats({1000.5, 5e-8}), Floats({1000, 0})));
  EXPECT_FALSE(CheckClose(Floats({1002, 0}), Floats({1000, 0})));
  EXPECT_FALSE(CheckClose(Floats({1000, 2e-7}), Floats({1000, 0})));
}

TEST(CheckClose, TakesACasesOwnTolerance) {
  EXPECT_FALSE(CheckClose(Floats({0}), Floats({3e-8}), {.absolute = 0}));
  EXPECT_TRUE(CheckClose(Floats({1002}), Floats({1000}), {.relative = 1e-2}));
}

TEST(CheckClose, WantsTheSameNanAndInfinities) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  EXPECT_TRUE(CheckClose(Floats({kNan, -kInfinity}), Floats({kNan, -kInfinity})));
  EXPECT_FALSE(CheckClose(Floats({kNan}), Floats({1})));
  EXPECT_FALSE(CheckClose(Floats({1}), Floats({kNan})));
  EXPECT_FALSE(CheckClose(Floats({1}), Floats({kInfinity})));
}

TEST(CheckClose, WantsTheSameIntegersTypesAndShapes) {
  const auto integer = [](int32_t n) { return TensorData::Of(DType::kI32, {1}, std::vector{n}); };
  EXPECT_TRUE(CheckClose(integer(10000), integer(10000)));
  EXPECT_FALSE(CheckClose(integer(10001), integer(10000)));
  EXPECT_FALSE(CheckClose(integer(0), Floats({0})));
  EXPECT_FALSE(CheckClose(Floats({0, 0}), Floats({0})));
}

}  // namespace
}  // namespace granary::conformance
