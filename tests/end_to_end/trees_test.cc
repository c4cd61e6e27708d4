// Ensembles of decision trees, whose sizes change with every training.

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "tests/support/fixture.h"
#include "tests/support/tensors.h"
#include "tools/model_io/npy.h"

namespace granary {
namespace {

// Returns a binary classifier with a tree of each depth. A tree is one chain, which compares x with
// 0, 1, 2 and so on, and so it scores a whole number x as `step` * min(x, depth).
std::string Chains(const std::vector<int64_t>& depths, int step) {
  std::map<std::string, std::vector<std::string>> lists;
  const auto add = [&](const char* name, const auto& element) {
    lists[name].push_back(Format("{}", element));
  };
  for (int64_t tree = 0; tree < std::ssize(depths); ++tree) {
    for (int64_t id = 0; id <= 2 * depths[tree]; ++id) {
      const bool is_leaf = id % 2 == 1 || id == 2 * depths[tree];
      add("nodes_treeids", tree);
      add("nodes_nodeids", id);
      add("nodes_modes", is_leaf ? R"("LEAF")" : R"("BRANCH_LEQ")");
      add("nodes_featureids", 0);
      add("nodes_values", Format("{}.0", id / 2));
      add("nodes_truenodeids", id + 1);
      add("nodes_falsenodeids", id + 2);
      if (!is_leaf) continue;
      add("class_treeids", tree);
      add("class_nodeids", id);
      add("class_ids", 0);
      add("class_weights", Format("{}.0", step * (id / 2)));
    }
  }
  const std::string attributes = Join(lists, ", ", [](const auto& list) {
    return Format("{} = [{}]", list.first, Join(list.second, ","));
  });
  return Format(R"(<ir_version: 10, opset_import: ["" : 21, "ai.onnx.ml" : 3]>
      net (float[n, 1] x) => (int64[n] label, float[n, 2] scores) {{
        label, scores = ai.onnx.ml.TreeEnsembleClassifier<classlabels_int64s = [3, 8], {}>(x)
      }})",
                attributes);
}

class TreesTest : public EndToEndTest {
 protected:
  // Compiles the chains, checks their outputs, and returns how many kernels were compiled.
  int64_t CompileAndVerify(const std::vector<int64_t>& depths, int step) const {
    WriteModel(Chains(depths, step));
    const int64_t compiled = Compile().compiled;

    constexpr int64_t kRows = 75;
    std::vector<float> rows;
    std::vector<int64_t> labels;
    std::vector<float> scores;
    for (int64_t row = 0; row < kRows; ++row) {
      const int64_t x = row * row * row / 8;
      float score = 0;
      for (const int64_t depth : depths) score += static_cast<float>(step * std::min(x, depth));
      rows.push_back(static_cast<float>(x));
      labels.push_back(score > 0 ? 8 : 3);
      scores.insert(scores.end(), {(step > 0 ? 1.0F : 0.0F) - score, score});
    }
    Succeed("mkdir -p data");
    Ok(WriteNpy(folder_ / "data/input_0.npy", Floats({kRows, 1}, rows)));
    Ok(WriteNpy(folder_ / "data/output_0.npy", Integers({kRows}, labels)));
    Ok(WriteNpy(folder_ / "data/output_1.npy", Floats({kRows, 2}, scores)));
    Succeed("granary verify --compiled out --name net data --tolerance 0");
    return compiled;
  }
};

TEST_F(TreesTest, RetrainingCompilesNothingWhateverTheTreesSizes) {
  EXPECT_GT(CompileAndVerify({3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5}, 1), 0);
  EXPECT_EQ(CompileAndVerify({2, 7, 1, 8, 2, 8, 1, 8, 2, 8, 4}, -2), 0);
  EXPECT_EQ(CompileAndVerify({0, 40'000, 0, 1, 1, 1, 300, 1, 1, 0, 17}, 1), 0);
}

}  // namespace
}  // namespace granary
