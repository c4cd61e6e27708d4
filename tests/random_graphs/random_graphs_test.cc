// Compares optimised, fused and scheduled machine code with the same graph interpreted node by
// node, as plain loops. The fake driver simulates the code for a GPU.

#include <array>
#include <cstdint>
#include <limits>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "compiler/lower/evaluate.h"
#include "ir/graph/text.h"
#include "support/testing.h"
#include "tests/random_graphs/elements.h"
#include "tests/support/compile_and_load.h"
#include "tests/support/random_graph.h"

namespace granary {
namespace {

constexpr int kNoisyCopies = 3;

class RandomGraphs : public testing::TestWithParam<std::string> {
 protected:
  // Compiles once, and runs on `runs` sets of ordinary arguments and then on two with special
  // values.
  void Check(const Function& function, uint32_t seed, uint32_t runs) {
    SCOPED_TRACE(Format("seed {}\n{}", seed, Print(function)));
    const std::string cpu = seed % 4 == 0 ? "x86-64-v2" : "native";
    const std::vector<std::string> names(function.results.size(), "y");
    auto model = CompileAndLoad({function, names}, GetParam() == "cpu" ? cpu : "cuda:sm_80");
    ASSERT_TRUE(model) << MessageOf(model);

    std::mt19937 random(seed);
    std::vector kinds(runs, SpecialValues::kNone);
    kinds.insert(kinds.end(), {SpecialValues::kOutliersAndZeros, SpecialValues::kNotFinite});
    for (uint32_t run = 0; run < kinds.size(); ++run) {
      SCOPED_TRACE(Format("run {}", run));
      std::vector<TensorData> arguments = RandomArguments(function, (seed * runs) + run);
      InjectSpecialValues(arguments, kinds[run], random);
      const auto expected = Evaluate(function, arguments);
      const auto actual = model->Run(arguments);
      ASSERT_EQ(actual.has_value(), expected.has_value())
          << MessageOf(actual) << ", " << MessageOf(expected);
      ++(expected ? finished_runs_ : refused_runs_);
      if (!expected) continue;

      std::vector<std::vector<TensorData>> noisy(expected->size());
      for (int copy = 0; copy < kNoisyCopies && kinds[run] != SpecialValues::kNone; ++copy) {
        const std::vector<TensorData> results =
            Ok(Evaluate(WithNoise(function, random), arguments));
        for (size_t i = 0; i < results.size(); ++i) noisy[i].push_back(results[i]);
      }
      for (size_t i = 0; i < expected->size(); ++i) {
        const Result<int64_t> compared = CompareWithNoise((*actual)[i], (*expected)[i], noisy[i]);
        ASSERT_TRUE(compared) << "result " << i << ": " << MessageOf(compared);
        elements_ += (*expected)[i].ElementCount();
        compared_elements_ += *compared;
      }
    }
  }

  void TearDown() override { EXPECT_GT(compared_elements_, 0.99 * elements_); }

  int finished_runs_ = 0;
  int refused_runs_ = 0;
  int64_t elements_ = 0;
  int64_t compared_elements_ = 0;
};

INSTANTIATE_TEST_SUITE_P(On, RandomGraphs, testing::Values("cpu", "cuda"),
                         [](const auto& info) { return info.param; });

TEST_P(RandomGraphs, StaticOnesAgreeWithPlainLoops) {
  for (uint32_t seed = 0; seed < 30 && !HasFailure(); ++seed) {
    Check(MakeRandomGraph(seed).function, seed, 1);
  }
  EXPECT_EQ(refused_runs_, 0);
}

TEST_P(RandomGraphs, DynamicOnesAgreeWithPlainLoopsAtEverySize) {
  for (uint32_t seed = 0; seed < 70 && !HasFailure(); ++seed) {
    Check(MakeDynamicRandomGraph(seed), seed, 5);
  }
  EXPECT_GT(refused_runs_, 0);
  EXPECT_GT(finished_runs_, 5 * refused_runs_);
}

// One node that sums along `axis` of a matrix.
Function LongSum(Op op, const TensorData& x, int64_t axis) {
  Function function;
  const auto add = [&](Op each, std::vector<NodeId> inputs, Attributes attributes = {}) {
    return Ok(function.Add(
        {.op = each, .inputs = std::move(inputs), .attributes = std::move(attributes)}));
  };
  const NodeId matrix = add(Op::kParameter, {}, {.dtype = x.dtype, .shape = ToShape(x.shape)});
  NodeId y = 0;
  if (op == Op::kReduceSum) {
    y = add(op, {matrix}, {.axes = {axis}});
  } else if (op == Op::kMatMul) {
    const NodeId turned = add(Op::kTranspose, {matrix}, {.axes = {1, 0}});
    y = axis == 0 ? add(op, {turned, matrix}) : add(op, {matrix, turned});
  } else if (op == Op::kLayerNorm) {
    y = add(op, {matrix}, {.axis = axis, .epsilon = 1e-5});
  } else {
    // Probabilities are too small for an error in them to show, and their reciprocals are not.
    y = add(Op::kDiv, {matrix, add(op, {matrix}, {.axis = axis})});
  }
  function.results = {y};
  return function;
}

// The interpreter rounds as the code does, so here it computes in f64.
TEST(LongAxes, AgreeWithFloat64) {
  std::mt19937 random(1);
  for (const Op op : {Op::kReduceSum, Op::kMatMul, Op::kLayerNorm, Op::kSoftmax}) {
    for (const int64_t axis : {0, 1}) {
      std::vector<int64_t> shape = {2, 2};
      shape[axis] = 20'000 + (random() % 10'000);
      // Mostly one value, which a running total rounds the same way at each step.
      std::vector<float> narrow(shape[0] * shape[1], 1.1F);
      for (float& element : narrow) element = random() % 64 == 0 ? 2.0F : element;
      const std::vector<double> wide(narrow.begin(), narrow.end());
      const std::array x = {TensorData::Of(DType::kF32, shape, narrow),
                            TensorData::Of(DType::kF64, shape, wide)};

      const Function function = LongSum(op, x[0], axis);
      LoadedModel model = Ok(CompileAndLoad({function, {"y"}}));
      const TensorData expected = Ok(Evaluate(LongSum(op, x[1], axis), std::vector{x[1]})).at(0);
      const Result<int64_t> compared = CompareWithNoise(Ok(model.Run({x[0]})).at(0), expected);
      EXPECT_TRUE(compared) << Print(function) << MessageOf(compared);
    }
  }
}

TEST(CompareWithNoise, LetsNoElementHideAnother) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  const auto pair = [](float a, float b) {
    return TensorData::Of(DType::kF32, {2}, std::vector{a, b});
  };
  EXPECT_TRUE(CompareWithNoise(pair(1e9F + 64, 1), pair(1e9F, 1)));
  EXPECT_FALSE(CompareWithNoise(pair(1e9F, 1.001F), pair(1e9F, 1)));
  EXPECT_FALSE(CompareWithNoise(pair(kNan, kNan), pair(kNan, 1)));
  EXPECT_FALSE(CompareWithNoise(pair(0, 1), pair(kNan, 1)));
  EXPECT_EQ(Ok(CompareWithNoise(pair(0, 1.001F), pair(kNan, 1), std::vector{pair(5, 1.001F)})), 1);
}

}  // namespace
}  // namespace granary
