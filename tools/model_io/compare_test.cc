#include "tools/model_io/compare.h"

#include <cmath>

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

}  // namespace
}  // namespace granary
