// Optimised, fused and scheduled machine code against the same graph interpreted node by node, as
// plain loops.

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/driver/compile.h"
#include "compiler/driver/host.h"
#include "compiler/graph/random_graph.h"
#include "compiler/ops/evaluate.h"
#include "executor/process_pool.h"
#include "ir/graph/text.h"
#include "support/testing.h"
#include "tools/model_io/loaded_model.h"

namespace granary {
namespace {

class RandomGraphs : public testing::Test {
 protected:
  // Compiles once, and runs on `runs` sets of arguments.
  void Check(const Function& function, uint32_t seed, uint32_t runs) {
    SCOPED_TRACE(Format("seed {}\n{}", seed, Print(function)));
    const ModelSource source{.target = Ok(ResolveTarget(seed % 4 == 0 ? "x86-64-v2" : "native"))};
    const std::filesystem::path folder = NewTestFolder();
    const std::vector<std::string> names(function.results.size(), "y");
    const auto compiled = Compile({function, names}, source, {"graph", folder}, scheduler_);
    ASSERT_TRUE(compiled) << MessageOf(compiled);
    LoadedModel model = Ok(LoadedModel::Load(folder, "graph", 2));

    for (uint32_t run = 0; run < runs; ++run) {
      SCOPED_TRACE(Format("run {}", run));
      const std::vector<TensorData> arguments = RandomArguments(function, (seed * runs) + run);
      const auto expected = Evaluate(function, arguments);
      const auto actual = model.Run(arguments);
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

 private:
  ProcessPool pool_{"tools/libexec/granary/granary-task", 2};
  Scheduler scheduler_{{.pool = &pool_}};
};

TEST_F(RandomGraphs, StaticOnesAgreeWithPlainLoops) {
  for (uint32_t seed = 0; seed < 30 && !HasFailure(); ++seed) {
    Check(MakeRandomGraph(seed).function, seed, 1);
  }
  EXPECT_EQ(refused_runs_, 0);
}

TEST_F(RandomGraphs, DynamicOnesAgreeWithPlainLoopsAtEverySize) {
  for (uint32_t seed = 0; seed < 70 && !HasFailure(); ++seed) {
    Check(MakeDynamicRandomGraph(seed), seed, 5);
  }
  EXPECT_GT(refused_runs_, 0);
  EXPECT_GT(finished_runs_, 5 * refused_runs_);
}

}  // namespace
}  // namespace granary
