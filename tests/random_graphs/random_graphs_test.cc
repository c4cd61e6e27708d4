// Optimised, fused and scheduled machine code against the same graph interpreted node by node, as
// plain loops. The fake driver simulates a GPU's.

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/graph/random_graph.h"
#include "compiler/ops/evaluate.h"
#include "ir/graph/text.h"
#include "support/testing.h"
#include "tests/conformance/pipeline.h"

namespace granary {
namespace {

class RandomGraphs : public testing::TestWithParam<std::string> {
 protected:
  // Compiles once, and runs on `runs` sets of arguments.
  void Check(const Function& function, uint32_t seed, uint32_t runs) {
    SCOPED_TRACE(Format("seed {}\n{}", seed, Print(function)));
    const std::string cpu = seed % 4 == 0 ? "x86-64-v2" : "native";
    const std::vector<std::string> names(function.results.size(), "y");
    auto model =
        conformance::CompileAndLoad({function, names}, GetParam() == "cpu" ? cpu : "cuda:sm_80");
    ASSERT_TRUE(model) << MessageOf(model);

    for (uint32_t run = 0; run < runs; ++run) {
      SCOPED_TRACE(Format("run {}", run));
      const std::vector<TensorData> arguments = RandomArguments(function, (seed * runs) + run);
      const auto expected = Evaluate(function, arguments);
      const auto actual = model->Run(arguments);
      ASSERT_EQ(actual.has_value(), expected.has_value())
          << MessageOf(actual) << ", " << MessageOf(expected);
      ++(expected ? finished_runs_ : refused_runs_);
      for (size_t i = 0; expected && i < expected->size(); ++i) {
        ASSERT_LT(Difference((*expected)[i], (*actual)[i]), 1e-4) << "result " << i;
      }
    }
  }

  int finished_runs_ = 0;
  int refused_runs_ = 0;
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

}  // namespace
}  // namespace granary
