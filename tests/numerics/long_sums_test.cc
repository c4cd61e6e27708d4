// Equal terms are the worst case for a sum, since every rounding falls the same way.

#include <algorithm>
#include <cmath>

#include "tests/numerics/models.h"

namespace granary {
namespace {

constexpr int64_t kTerms = 10'000'000;
constexpr float kTerm = 0.1F;

struct Layout {
  std::vector<int64_t> shape;
  std::string_view axes;  // They hold all of the terms.
};

const std::vector<Layout> kLayouts{{{kTerms}, "0"},
                                   {{kTerms, 2}, "0"},
                                   {{2500, 4000}, "0, 1"},
                                   {{kTerms / 5, 2, 5}, "0, 2"},
                                   {{2500, 4000, 2}, "0, 1"}};

// Runs `nodes` on an x of that shape, once with fixed and once with symbolic extents, and expects
// each element of y to be `expected`.
void ExpectAll(const std::vector<int64_t>& shape, std::string_view nodes, double expected,
               float term = kTerm) {
  const TensorData x = Filled(shape, term);
  std::vector<std::string> names;
  while (names.size() < shape.size()) names.push_back(Format("n{}", names.size()));
  for (const std::string& extents : {Join(shape, ", "), Join(names, ", ")}) {
    const std::string graph = Format("(float[{}] x) => (float y) {{ {} }}", extents, nodes);
    const auto [least, most] = std::ranges::minmax(RunText(graph, {x}));
    EXPECT_NEAR(least, expected, 1e-5 * expected) << graph;
    EXPECT_NEAR(most, expected, 1e-5 * expected) << graph;
  }
}

std::string Reduction(std::string_view op, const Layout& layout) {
  return Format("axes = Constant<value_ints=[{}]>() y = {}(x, axes)", layout.axes, op);
}

TEST(LongSums, AreAccurateInEveryLayout) {
  for (const Layout& layout : kLayouts) {
    ExpectAll(layout.shape, Reduction("ReduceSum", layout), kTerms * double{kTerm});
    ExpectAll(layout.shape, Reduction("ReduceMean", layout), kTerm);
  }
}

TEST(LongSums, AreAccurateInNormsAndSoftmax) {
  ExpectAll({kTerms}, Reduction("ReduceL2", kLayouts[0]), std::sqrt(kTerms) * kTerm);
  ExpectAll({1, kTerms},
            "one = Constant<value_float=1.0>() y = RMSNormalization<epsilon=0.0>(x, one)", 1);
  // One larger element keeps the other powers from being exactly 1.
  ExpectAll({kTerms, 1}, R"(
      pads = Constant<value_ints=[1, 0, 0, 0]>()
      one = Constant<value_float=1.0>()
      padded = Pad(x, pads, one)
      p = Softmax<axis=0>(padded)
      y = ReduceMax(p))",
            1 / (1 + (kTerms * std::exp(kTerm - 1.0))));
}

TEST(LongSums, AreAccurateInProducts) {
  constexpr double kSquare = double{kTerm} * kTerm;
  constexpr std::string_view kGram = "y = Gemm<transB=1>(x, x)";
  ExpectAll({2, kTerms}, kGram, kTerms * kSquare);
  ExpectAll({kTerms, 2}, "y = Gemm<transA=1>(x, x)", kTerms * kSquare);
  EXPECT_THAT(RunText("(float[1, 1000, 100, 100] x) => (float y) { y = Conv(x, x) }",
                      {Filled({1, 1000, 100, 100}, kTerm)}),
              testing::Each(testing::DoubleNear(kTerms * kSquare, 1e-5 * kTerms * kSquare)));
  // These products are large enough for their reduction axis to be blocked.
  for (const int64_t depth : {8192, 100'000}) {
    const auto y = RunText(Format("(float[96, {0}] x, float[{0}, 384] w) => (float y) "
                                  "{{ y = MatMul(x, w) }}",
                                  depth),
                           {Filled({96, depth}, kTerm), Filled({depth, 384}, kTerm)});
    EXPECT_THAT(y, testing::Each(testing::DoubleNear(depth * kSquare, 1e-5 * depth * kSquare)));
  }
}

TEST(LongSums, AreAccurateWhenCumulative) {
  ExpectAll({kTerms}, "axis = Constant<value_int=0>() sums = CumSum(x, axis) y = ReduceMax(sums)",
            kTerms * double{kTerm});
}

TEST(Norms, TurnAConstantIntoZero) {
  const std::string ones = "one = Constant<value_floats=[1.0]>() zero = Sub(one, one) ";
  for (const float value : {kTerm, 255.0F, 1234.567F}) {
    ExpectAll({1, 1, 1080, 1921}, ones + "y = InstanceNormalization(x, one, zero)", 0, value);
    ExpectAll({3, 769}, ones + "y = LayerNormalization(x, one)", 0, value);
    ExpectAll({769, 3}, "axes = Constant<value_ints=[0]>() m = ReduceMean(x, axes) y = Sub(x, m)",
              0, value);
  }
}

}  // namespace
}  // namespace granary
