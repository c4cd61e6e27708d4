#include "tools/model_io/compare.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "support/testing.h"

namespace granary {
namespace {

template <typename Element = float>
TensorData Vector(const std::vector<Element>& elements, DType dtype = DType::kF32) {
  return TensorData::Of(dtype, {std::ssize(elements)}, elements);
}

TEST(CompareTest, ToleranceIsRelativeToTheLargestFiniteValue) {
  const TensorData expected = TensorData::Of<float>(DType::kF32, {2, 2}, {-8, INFINITY, 0, 1});
  const TensorData actual = TensorData::Of<float>(DType::kF32, {2, 2}, {-8, INFINITY, 2, 1.5});
  EXPECT_EQ(Ok(Compare(actual, expected, 0.25)), 0.25);
  EXPECT_EQ(MessageOf(Compare(actual, expected, 0.2)),
            "element [1, 0] is 2, expected 0: off by 0.25 of the largest expected value, and the "
            "tolerance is 0.2");
}

TEST(CompareTest, SpecialValuesMatchOnlyThemselves) {
  const std::vector<float> values = {NAN, INFINITY, -INFINITY, 0};
  for (const float& actual : values) {
    for (const float& expected : values) {
      EXPECT_EQ(Compare(Vector({actual, 1}), Vector({expected, 1}), INFINITY).has_value(),
                &actual == &expected);
    }
  }
  EXPECT_EQ(MessageOf(Compare(Vector({0.5}), Vector({0}), 1)), "element [0] is 0.5, expected 0");
  EXPECT_EQ(Ok(Compare(Vector({-0.0F}), Vector({0}), 0)), 0);
  EXPECT_EQ(Ok(Compare(Vector({}), Vector({}), 0)), 0);
}

TEST(CompareTest, ReadsEveryKindOfFloat) {
  const auto distance = []<typename Bits>(DType dtype, Bits three, Bits two) {
    return Ok(Compare(Vector<Bits>({three}, dtype), Vector<Bits>({two}, dtype), 1));
  };
  EXPECT_EQ(distance(DType::kF16, uint16_t{0x4200}, uint16_t{0x4000}), 0.5);
  EXPECT_EQ(distance(DType::kBF16, uint16_t{0x4040}, uint16_t{0x4000}), 0.5);
  EXPECT_EQ(distance(DType::kF64, 3.0, 2.0), 0.5);
}

TEST(CompareTest, IntegersMatchExactly) {
  const TensorData expected = Vector<int64_t>({0, INT64_MAX}, DType::kI64);
  EXPECT_EQ(Ok(Compare(expected, expected, 0)), 0);
  EXPECT_EQ(MessageOf(Compare(Vector<int64_t>({0, INT64_MAX - 1}, DType::kI64), expected, 1)),
            "element [1] is 9223372036854775806, expected 9223372036854775807");
  EXPECT_EQ(
      MessageOf(Compare(Vector<int8_t>({-3}, DType::kI8), Vector<int8_t>({3}, DType::kI8), 1)),
      "element [0] is -3, expected 3");
}

TEST(CompareTest, TypesAndShapesMustBeEqual) {
  EXPECT_EQ(MessageOf(Compare(Vector({0}), Vector<int32_t>({0}, DType::kI32), 1)),
            "the tensor is f32[1], expected i32[1]");
  EXPECT_EQ(MessageOf(Compare(Vector({0}), TensorData::Of<float>(DType::kF32, {}, {0}), 1)),
            "the tensor is f32[1], expected f32[]");
}

constexpr ScaledTolerance kScaled{1e-4};
constexpr ElementTolerance kStrict{.relative = 1e-3, .absolute = 1e-5};

Result<double> CompareVectors(const std::vector<float>& actual, const std::vector<float>& expected,
                              const Tolerance& tolerance = kScaled) {
  return CompareElements(Vector(actual), Vector(expected), tolerance);
}

std::vector<float> Normal(std::mt19937& random, size_t count, float deviation) {
  std::vector<float> values(count);
  for (float& value : values) value = std::normal_distribution<float>(0, deviation)(random);
  return values;
}

TEST(CompareElementsTest, AHugeValueHidesNoError) {
  EXPECT_EQ(MessageOf(CompareVectors({1e9, 1, 2.5}, {1e9, 1, 2})),
            "element [2] is 2.5, expected 2 to within 0.0002");
  EXPECT_FALSE(CompareVectors({-3e38F, 1.001F}, {-3e38F, 1}));
  EXPECT_FALSE(CompareVectors({1e9, 0, 0, 1e-4F}, {1e9, 0, 0, 0}));
  EXPECT_FALSE(CompareVectors({1.001e9, 1}, {1e9, 1}));
  EXPECT_TRUE(CompareVectors({1.00001e9, 1.00001F}, {1e9, 1}));
}

TEST(CompareElementsTest, NorDoManyOfThemAtAnySize) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<float> expected = Normal(random, 20 + (random() % 500), 1);
    const size_t huge = 1 + (random() % (expected.size() * 4 / 5));
    for (size_t i = 0; i < huge; ++i) expected[i] = std::ldexp(-1.0F, 12 + (random() % 100));
    std::vector<float> actual = expected;
    actual.back() += 0.001F;
    EXPECT_FALSE(CompareVectors(actual, expected)) << trial;
  }
}

TEST(CompareElementsTest, RoundingErrorsPassWhereTermsCancel) {
  std::mt19937 random(2);
  for (const float deviation : {1e-12F, 1e-3F, 1.0F, 300.0F, 1e12F}) {
    std::vector<float> expected = Normal(random, 20'000, deviation);
    std::vector<float> actual = Normal(random, expected.size(), deviation * 2e-5F);
    std::ranges::transform(actual, expected, actual.begin(), std::plus());
    EXPECT_EQ(MessageOf(CompareVectors(actual, expected)), "(no error)");
    // A rectifier with a threshold leaves mostly zeros.
    for (std::vector<float>* values : {&actual, &expected}) {
      for (float& value : *values) value = std::max(value - (1.5F * deviation), 0.0F);
    }
    EXPECT_EQ(MessageOf(CompareVectors(actual, expected)), "(no error)");
  }
  EXPECT_TRUE(CompareVectors({1, 2e-9F, 3e-8F, 1e-7F}, {1, 0, 6e-8F, 0}));
}

TEST(CompareElementsTest, SmallTensorsAreHeldToTheirOwnScale) {
  EXPECT_FALSE(CompareVectors({1e-9F, 2.001e-9F}, {1e-9F, 2e-9F}));
  EXPECT_FALSE(CompareVectors({1e-30F}, {0}));
  EXPECT_EQ(Ok(CompareVectors({}, {})), 0);
  EXPECT_EQ(Ok(CompareVectors({1, 0}, {1, -0.0F}, ScaledTolerance{0})), 0);
}

TEST(CompareElementsTest, AnElementToleranceIgnoresTheOtherElements) {
  EXPECT_EQ(Ok(CompareVectors({4, 2.5}, {4, 2}, ElementTolerance{0.25, 0.5})), 0.5);
  EXPECT_TRUE(CompareVectors({1000.9F, 9e-6F}, {1000, 0}, kStrict));
  EXPECT_EQ(MessageOf(CompareVectors({1, 1, 2e-5F}, {1, 1, 0}, kStrict)),
            "element [2] is 2e-05, expected 0 to within 1e-05");
}

TEST(CompareElementsTest, SpecialValuesMatchOnlyThemselves) {
  const std::vector<float> values = {NAN, INFINITY, -INFINITY, 0};
  for (const Tolerance& tolerance : {Tolerance(kScaled), Tolerance(kStrict)}) {
    for (const float& actual : values) {
      for (const float& expected : values) {
        EXPECT_EQ(CompareVectors({actual}, {expected}, tolerance).has_value(),
                  &actual == &expected);
      }
    }
  }
}

}  // namespace
}  // namespace granary
