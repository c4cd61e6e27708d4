// The random operators' distributions, and what a seed promises. Every seed is fixed, so each test
// always sees the same numbers. The bounds are those that a true sample misses once in about 10^5.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <set>

#include "ir/expr/threefry.h"
#include "tests/numerics/models.h"

namespace granary {
namespace {

using testing::AllOf;
using testing::AnyOf;
using testing::Each;
using testing::ElementsAre;
using testing::Ge;
using testing::Lt;
using Sample = std::vector<double>;

constexpr int64_t kCount = 200'000;
constexpr double kDeviations = 4.5;

// Kolmogorov and Smirnov's test: the sample's distribution function is nowhere far from `expected`.
void ExpectDistribution(Sample sample, const std::function<double(double)>& expected) {
  std::ranges::sort(sample);
  double distance = 0;
  for (size_t i = 0; i < sample.size(); ++i)
    distance =
        std::max(distance, std::abs(expected(sample[i]) - (static_cast<double>(i) / kCount)));
  EXPECT_LT(distance * std::sqrt(kCount), 2.5);
}

void ExpectShare(const Sample& sample, double value, double share) {
  const auto size = static_cast<double>(sample.size());
  EXPECT_NEAR(std::ranges::count(sample, value), size * share,
              kDeviations * std::sqrt(size * share * (1 - share)))
      << value;
}

// Both samples are standard normal. `lag` shifts one against the other.
void ExpectUncorrelated(const Sample& a, const Sample& b, size_t lag = 0) {
  double sum = 0;
  for (size_t i = lag; i < a.size(); ++i) sum += a[i] * b[i - lag];
  EXPECT_LT(std::abs(sum), kDeviations * std::sqrt(a.size()));
}

// These are the known answers that the generator's authors publish.
TEST(Random, TheGeneratorIsThreefry) {
  EXPECT_THAT(Threefry<uint32_t>({0, 0}, {0, 0}), ElementsAre(0x6B20'0159, 0x99BA'4EFE));
  EXPECT_THAT(Threefry<uint32_t>({0x1319'8A2E, 0x0370'7344}, {0x243F'6A88, 0x85A3'08D3}),
              ElementsAre(0xC492'3A9C, 0x483D'F7A0));
}

TEST(Random, UniformAndNormalNumbersHaveTheirDistributions) {
  for (const int dtype : {1, 11}) {
    const auto draw = [&](std::string_view op, std::string_view parameters) {
      return RunText(Format("() => (y) {{ y = {}<shape=[400, {}], dtype={}, {}>() }}", op,
                            kCount / 400, dtype, parameters),
                     {});
    };
    ExpectDistribution(draw("RandomUniform", "low=-1.0, high=3.0"),
                       [](double x) { return (x + 1) / 4; });
    ExpectDistribution(draw("RandomNormal", "mean=5.0, scale=2.0"),
                       [](double x) { return std::erfc((5 - x) / 2 / std::numbers::sqrt2) / 2; });
  }
}

TEST(Random, AShortFloatNeverRoundsUpToTheBound) {
  EXPECT_THAT(
      RunText("(float[n] x) => (y) { y = RandomUniformLike<dtype=16>(x) }", {Filled({kCount}, 0)}),
      Each(AllOf(Ge(0), Lt(1))));
}

TEST(Random, BernoulliGivesOneWithItsProbability) {
  LoadedModel model = CompileText("(float[n] p) => (y) { y = Bernoulli(p) }");
  for (const float p : {0.0F, 0.1F, 1.0F})
    ExpectShare(Elements(Ok(model.Run({Filled({kCount}, p)}))[0]), 1, p);
}

TEST(Random, MultinomialFollowsEachRowsLogits) {
  const Sample classes = RunText(
      Format("(float[b, c] x) => (y) {{ i = Multinomial<sample_size={}>(x) y = Cast<to=1>(i) }}",
             kCount),
      {Floats({2, 3}, {1000, 1001, -INFINITY, -INFINITY, 0, 0})});
  const Sample first(classes.begin(), classes.begin() + kCount);
  const Sample second(classes.begin() + kCount, classes.end());
  ExpectShare(first, 0, 1 / (1 + std::numbers::e));
  EXPECT_THAT(first, Each(AnyOf(0, 1)));
  ExpectShare(second, 1, 0.5);
  EXPECT_THAT(second, Each(AnyOf(1, 2)));
}

TEST(Random, DropoutScalesWhatItsMaskKeepsAndOnlyInTraining) {
  LoadedModel model = CompileText(R"((float[n] x, float ratio, bool trains) => (y, kept) {
      y, mask = Dropout(x, ratio, trains)
      kept = Cast<to=1>(mask) })");
  for (const bool trains : {true, false}) {
    const std::vector<TensorData> outputs =
        Ok(model.Run({Filled({kCount}, 3), Floats({}, {0.75}),
                      TensorData::Of<uint8_t>(DType::kBool, {}, {static_cast<uint8_t>(trains)})}));
    Sample kept = Elements(outputs[1]);
    ExpectShare(kept, 1, trains ? 0.25 : 1);
    for (double& element : kept) element *= trains ? 12 : 3;
    EXPECT_TRUE(Elements(outputs[0]) == kept);
  }
}

TEST(Random, NodesRunsSeedsAndNeighboursAreUncorrelated) {
  LoadedModel model = CompileText(Format(R"(() => (a, b) {{
      a = RandomNormal<shape=[{0}], seed=1.0>()
      b = RandomNormal<shape=[{0}], seed=1.0>() }})",
                                         kCount));
  const std::vector<TensorData> first = Ok(model.Run({}));
  const Sample a = Elements(first[0]);
  ExpectUncorrelated(a, Elements(first[1]));
  ExpectUncorrelated(a, a, 1);
  ExpectUncorrelated(a, Elements(Ok(model.Run({}))[0]));
  Ok(model.SetSeed(1));
  ExpectUncorrelated(a, Elements(Ok(model.Run({}))[0]));
  Ok(model.SetSeed(0));
  EXPECT_TRUE(Elements(Ok(model.Run({}))[0]) == a);
}

TEST(Random, ANodesOwnSeedChangesItsNumbers) {
  const auto draw = [](int seed) {
    return RunText(Format("() => (y) {{ y = RandomUniform<shape=[4], seed={}.0>() }}", seed), {});
  };
  EXPECT_EQ(draw(1), draw(1));
  EXPECT_NE(draw(1), draw(2));
}

// On a GPU the kernels between two draws are replayed from a graph.
TEST(Random, EachIterationAndRunDrawsAnewAndAlikeOnEveryTarget) {
  constexpr std::string_view kLoop = R"(() => (y) <int64 three = {3}> {
      y = Loop<body = step (int64 i, bool go) => (bool more, double[50] u) {
          more = Identity(go)
          u = RandomUniform<shape=[50], dtype=11>() }>(three, "") })";
  LoadedModel cpu = CompileText(kLoop);
  LoadedModel gpu = CompileText(kLoop, "cuda:sm_80");
  Ok(cpu.SetSeed(0xFEDC'BA98'7654'3210));
  Ok(gpu.SetSeed(0xFEDC'BA98'7654'3210));
  std::set<double> seen;
  for (int run = 0; run < 3; ++run) {
    const Sample sample = Elements(Ok(cpu.Run({}))[0]);
    EXPECT_EQ(Elements(Ok(gpu.Run({}))[0]), sample);
    seen.insert_range(sample);
  }
  EXPECT_EQ(seen.size(), 3 * 3 * 50);
}

}  // namespace
}  // namespace granary
