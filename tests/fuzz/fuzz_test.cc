#include <vector>

#include "support/file.h"
#include "support/testing.h"
#include "tests/fuzz/seeds.h"
#include "tests/fuzz/targets.h"
#include "tests/support/test_model.h"

namespace granary {
namespace {

// With a seed that is refused, a fuzzer would never get past its parser's first check.
TEST(FuzzTargets, AcceptTheirSeedsAndRefuseNonsense) {
  const std::filesystem::path model = NewTestFolder() / "net.onnx";
  Ok(WriteTestModel(model, R"(<ir_version: 8, opset_import: ["" : 18]>
      net (float[n, 8] x, float[8, 16] w_dense) => (y) { y = MatMul(x, w_dense) })"));
  const FuzzSeeds seeds = MakeSeeds(std::vector(4, model));
  for (const auto& [name, target] : FuzzTargets()) {
    for (const std::string& seed : seeds.at(std::string(name)))
      EXPECT_TRUE(target(seed)) << name << ": " << seed.substr(0, 200);
    EXPECT_FALSE(target("nonsense")) << name;
  }
}

// Each of these inputs once crashed its target, though some did so only under the sanitizers.
TEST(FuzzTargets, SurviveWhatTheFuzzersFound) {
  int findings = 0;
  for (const std::filesystem::path& folder : Ok(ListFolder("tests/fuzz/findings"))) {
    for (const std::filesystem::path& file : Ok(ListFolder(folder))) {
      std::puts(file.c_str());
      const bool is_accepted = FuzzTargets().at(folder.filename().native())(Ok(MapFile(file)).view);
      EXPECT_EQ(is_accepted, file.extension() == ".accepted") << file;
      ++findings;
    }
  }
  EXPECT_GT(findings, 0);
}

}  // namespace
}  // namespace granary
