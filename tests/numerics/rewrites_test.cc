// Graph rewrites must keep the rounding and overflow behaviour of the operations that a model
// lists.

#include <cmath>
#include <limits>

#include "tests/numerics/models.h"

namespace granary {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

TEST(Rewrites, LeaveConstantsWhereTheyAre) {
  const auto after_layer = [](std::string_view nodes) {
    return RunText(Format(R"((float[1, 2] x) => (float y)
        <float[2, 2] w = {{1, 2, -0.5, 3}}, float[2] large = {{12582912, 12582912}},
         float[2] minus_large = {{-12582912, -12582912}}, float[2] zero = {{0, 0}}>
        {{ p = MatMul(x, w) {} }})",
                          nodes),
                   {Floats({1, 2}, {1.4F, 0.2F})});
  };
  EXPECT_THAT(after_layer("up = Add(p, large) y = Add(up, minus_large)"), ElementsAre(1, 3));
  EXPECT_THAT(after_layer("factor = Log(zero) y = Mul(p, factor)"), Each(-kInfinity));
}

TEST(Rewrites, KeepTheScaleOfAttentionOnItsScores) {
  // The queries would overflow if they were scaled first.
  EXPECT_THAT(
      RunText(R"((float[1, 1] q, float[1, 2] k, float[2, 1] v) => (float y)
                         <float scale = {1e30}> {
                        scores = MatMul(q, k)
                        scaled = Mul(scores, scale)
                        p = Softmax(scaled)
                        y = MatMul(p, v)
                      })",
              {Floats({1, 1}, {1e20F}), Floats({1, 2}, {0, 1e-20F}), Floats({2, 1}, {3, 5})}),
      ElementsAre(5));
}

TEST(Rewrites, KeepAttentionOverHugeValuesFinite) {
  for (const char* keys : {"1000", "n"}) {
    EXPECT_THAT(RunText(Format(R"((float[9, 1] q, float[1, {0}] k, float[{0}, 1] v) => (float y)
                                  {{ scores = MatMul(q, k) p = Softmax(scores) y = MatMul(p, v) }})",
                               keys),
                        {Filled({9, 1}, 1), Filled({1, 1000}, 1), Filled({1000, 1}, 0x1p127)}),
                Each(DoubleNear(0x1p127, 0x1p105)));
  }
}

TEST(Rewrites, KeepTheMeanOfABatchNormApartFromItsShift) {
  EXPECT_THAT(RunText(R"((float[1, 1] x) => (float y)
                         <float[1] scale = {0.7}, float[1] shift = {0.25}, float[1] mean = {1e8},
                          float[1] variance = {3}>
                         { y = BatchNormalization(x, scale, shift, mean, variance) })",
                      {Filled({1, 1}, 1e8)}),
              ElementsAre(0.25));
}

TEST(Exp, UnderflowsGradually) {
  const std::vector<float> x{-87, -88, -95, -103.5F, -104, -1e30F};
  const std::vector<double> y =
      RunText("(float[6] x) => (float y) { y = Exp(x) }", {Floats({6}, x)});
  for (size_t i = 0; i < x.size(); ++i) EXPECT_FLOAT_EQ(y[i], std::exp(x[i])) << x[i];
  EXPECT_GT(y[3], 0);
}

class OnEachDevice : public testing::TestWithParam<const char*> {};

TEST_P(OnEachDevice, TheModelsOwnCastsRound) {
  // The scores differ only in bits that float16 lacks.
  EXPECT_THAT(RunText(R"((float[1, 1] q, float[1, 2] k, float[2, 1] v) => (float y) {
                        scores = MatMul(q, k)
                        narrow = Cast<to=10>(scores)
                        wide = Cast<to=1>(narrow)
                        p = Softmax(wide)
                        y = MatMul(p, v)
                      })",
                      {Filled({1, 1}, 1), Floats({1, 2}, {4096, 4097}), Floats({2, 1}, {3, 5})},
                      GetParam()),
              ElementsAre(4));
}

TEST_P(OnEachDevice, SquaresInASixteenBitNormDoNotOverflow) {
  for (const std::string_view centered :
       {"c = Identity(h)", "mean = ReduceMean(h, last) c = Sub(h, mean)"}) {
    const std::string graph = Format(R"((float[1, 4] x) => (float16 y)
        <int64[1] last = {{-1}}, float16 two = {{16384}}, float16 epsilon = {{168}}> {{
      h = Cast<to=10>(x)
      {}
      squares = Pow(c, two)
      square = ReduceMean(squares, last)
      safe = Add(square, epsilon)
      root = Sqrt(safe)
      factor = Reciprocal(root)
      y = Mul(c, factor)
    }})",
                                     centered);
    EXPECT_THAT(RunText(graph, {Floats({1, 4}, {3000, -3000, -3000, 3000})}, GetParam()),
                ElementsAre(1, -1, -1, 1));
  }
}

INSTANTIATE_TEST_SUITE_P(Rewrites, OnEachDevice, testing::Values("native", "cuda:sm_80"));

TEST(SixteenBits, AreRoundedOnACpuOnlyAtCastsAndOutputs) {
  EXPECT_THAT(RunText(R"((float[2, 1] x) => (float16 y) {
                        h = Cast<to=10>(x)
                        squares = Mul(h, h)
                        moved = Transpose(squares)
                        y = Sqrt(moved)
                      })",
                      {Floats({2, 1}, {1000.1F, 0.0001F})}),
              ElementsAre(1000, DoubleNear(0.0001, 1e-7)));
}

}  // namespace
}  // namespace granary
