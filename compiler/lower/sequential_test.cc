// The sequential primitives against plain algorithms, on seeded data of many lengths.
#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstring>
#include <limits>
#include <numbers>
#include <numeric>
#include <random>
#include <vector>

#include "compiler/lower/evaluate.h"
#include "support/testing.h"

namespace granary {
namespace {

using Positions = std::vector<int64_t>;

template <typename Element>
std::vector<Element> ValueOf(Op op, const std::vector<TensorData>& inputs,
                             const Attributes& attributes = {}) {
  const TensorData y = Ok(Evaluate(Node{.op = op, .attributes = attributes}, inputs));
  std::vector<Element> elements(y.ElementCount());
  std::ranges::copy(y.bytes.view, reinterpret_cast<char*>(elements.data()));
  return elements;
}

template <typename Element>
Positions StableOrder(const std::vector<Element>& x, bool descends) {
  const auto is_less = [](Element a, Element b) {
    return a < b || (!std::isnan(a) && std::isnan(b));
  };
  Positions order(x.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
    return descends ? is_less(x[b], x[a]) : is_less(x[a], x[b]);
  });
  return order;
}

// A row draws on a few values or on many, so that some rows are mostly ties.
template <typename Element>
void ExpectTopAsSorted(DType dtype) {
  using Limits = std::numeric_limits<Element>;
  std::mt19937_64 random(1);
  for (int round = 0; round < 24; ++round) {
    std::vector<Element> values{Limits::lowest(),    Limits::max(), Limits::infinity(),
                                Limits::quiet_NaN(), Element{0},    static_cast<Element>(-0.0)};
    std::ranges::shuffle(values, random);
    values.resize(round % 2 == 0 ? 1 + (round % 5) : 200);
    for (size_t i = 6; i < values.size(); ++i) {
      const uint64_t bits = random();
      std::memcpy(&values[i], &bits, sizeof(Element));
    }
    const auto length = static_cast<int64_t>(1 + (random() % 300));
    std::vector<Element> x(length);
    for (Element& element : x) element = values[random() % values.size()];

    const bool descends = random() % 2 == 0;
    const int64_t k = round % 3 == 0 ? length : 1 + (random() % std::min<int64_t>(length, 60));
    Positions expected = StableOrder(x, descends);
    expected.resize(k);
    ASSERT_EQ(ValueOf<int64_t>(Op::kArgTopK, {TensorData::Of(dtype, {length}, x)},
                               {.shape = {k}, .descends = descends}),
              expected)
        << Name(dtype) << " in round " << round;
  }
}

TEST(Sequential, TheTopIsTheStartOfAStableSort) {
  ExpectTopAsSorted<float>(DType::kF32);
  ExpectTopAsSorted<double>(DType::kF64);
  ExpectTopAsSorted<int8_t>(DType::kI8);
  ExpectTopAsSorted<int64_t>(DType::kI64);
  ExpectTopAsSorted<uint32_t>(DType::kU32);
}

TEST(Sequential, ASearchFindsTheUpperBound) {
  std::mt19937 random(1);
  for (int64_t length = 0; length < 35; ++length) {
    const int64_t count = length == 9 ? 300 : 20;
    std::vector<int32_t> keys(length);
    std::vector<int32_t> x(count);
    for (auto* list : {&keys, &x}) std::ranges::generate(*list, [&] { return random() % 20; });
    std::ranges::sort(keys);
    Positions expected;
    for (const int32_t each : x)
      expected.push_back(std::ranges::upper_bound(keys, each) - keys.begin());
    ASSERT_EQ(ValueOf<int64_t>(Op::kSearchSorted, {TensorData::Of(DType::kI32, {1, length}, keys),
                                                   TensorData::Of(DType::kI32, {1, count}, x)}),
              expected);
  }
}

TEST(Sequential, TrueIndicesAreCutOrFilledToTheirCount) {
  std::mt19937 random(1);
  for (int64_t length = 0; length < 140; length += 3) {
    std::vector<uint8_t> mask(length);
    Positions expected;
    for (int64_t i = 0; i < length; ++i) {
      mask[i] = random() % (length % 2 == 0 ? 2 : 40) == 0;
      if (mask[i] != 0) expected.push_back(i);
    }
    const int64_t count = 1 + (random() % 40);
    expected.resize(count, length);
    ASSERT_EQ(ValueOf<int64_t>(Op::kTrueIndices, {TensorData::Of(DType::kBool, {length}, mask)},
                               {.shape = {count}}),
              expected);
  }
}

using Corners = std::array<float, 4>;

float Overlap(const Corners& a, const Corners& b) {
  const auto area = [](const Corners& box) {
    return std::max(box[2] - box[0], 0.0F) * std::max(box[3] - box[1], 0.0F);
  };
  const float both = area(
      {std::max(a[0], b[0]), std::max(a[1], b[1]), std::min(a[2], b[2]), std::min(a[3], b[3])});
  return both > 0 ? both / (area(a) + area(b) - both) : 0;
}

TEST(Sequential, BoxesArePickedGreedily) {
  std::mt19937 random(1);
  const auto below = [&](int limit) { return static_cast<float>(random() % limit); };
  for (const float most_overlap : {-1.0F, 0.0F, 0.25F, 0.5F, 1.0F}) {
    for (const int64_t count : {1, 20, 150}) {
      std::vector<Corners> boxes(count);
      std::vector<float> scores(count);
      std::vector<uint8_t> candidates(count);
      for (int64_t i = 0; i < count; ++i) {
        const float top = below(12);
        const float left = below(12);
        boxes[i] = {top, left, top + below(8), left + below(8)};
        scores[i] = below(30);
        candidates[i] = below(5) != 0;
      }
      Positions expected;
      for (const int64_t i : StableOrder(scores, /*descends=*/true)) {
        const auto hides = [&](int64_t pick) {
          return Overlap(boxes[pick], boxes[i]) > most_overlap;
        };
        if (candidates[i] != 0 && std::ranges::none_of(expected, hides)) expected.push_back(i);
      }
      expected.resize(70, -1);
      ASSERT_EQ(ValueOf<int64_t>(Op::kPickBoxes,
                                 {TensorData::Of(DType::kF32, {1, count, 4}, boxes),
                                  TensorData::Of(DType::kF32, {1, 1, count}, scores),
                                  TensorData::Of(DType::kBool, {1, 1, count}, candidates),
                                  TensorData::Of(DType::kF32, {}, std::vector{most_overlap})},
                                 {.shape = {70}}),
                expected);
    }
  }
}

TEST(Sequential, TheFftIsTheSumThatDefinesIt) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (int64_t length = 1; length <= 64; length *= 2) {
    const auto root = [&](int64_t power) {
      return std::polar(
          1.0, 2 * std::numbers::pi * static_cast<double>(power) / static_cast<double>(length));
    };
    std::vector<double> x(2 * length);
    std::ranges::generate(x, [&] { return uniform(random); });
    std::vector<double> roots(2 * length);
    for (int64_t i = 0; i < length; ++i) {
      roots[i] = root(i).real();
      roots[length + i] = root(i).imag();
    }
    const auto y = ValueOf<double>(Op::kFft, {TensorData::Of(DType::kF64, {1, 2, length}, x),
                                              TensorData::Of(DType::kF64, {2, length}, roots)});
    for (int64_t k = 0; k < length; ++k) {
      std::complex<double> sum;
      for (int64_t i = 0; i < length; ++i) sum += std::complex(x[i], x[length + i]) * root(i * k);
      ASSERT_LT(std::abs(std::complex(y[k], y[length + k]) - sum), 1e-11) << length;
    }
  }
}

// Adding a multiple of one row to another keeps the determinant, and a swap negates it.
TEST(Sequential, ADeterminantSurvivesRowOperations) {
  std::mt19937 random(1);
  for (const int64_t order : {2, 3, 16, 17, 35}) {
    std::vector<double> x(order * order);
    double expected = 1;
    for (int64_t i = 0; i < order; ++i) expected *= x[i * (order + 1)] = 1.0 + (random() % 3);
    for (int64_t step = 0; step < (3 * order) + 1; ++step, expected = -expected) {
      const int64_t a = random() % order;
      const int64_t b = (a + 1 + (random() % (order - 1))) % order;
      for (int64_t j = 0; j < order; ++j) {
        x[(a * order) + j] += 0.5 * x[(b * order) + j];
        std::swap(x[(a * order) + j], x[(b * order) + j]);
      }
    }
    const TensorData matrix = TensorData::Of(DType::kF64, {1, order, order}, x);
    EXPECT_NEAR(ValueOf<double>(Op::kDeterminant, {matrix}).at(0) / expected, 1, 1e-9) << order;
  }
}

}  // namespace
}  // namespace granary
