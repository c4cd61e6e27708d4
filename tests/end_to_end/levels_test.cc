// One library for every x86 level. tests/checks/levels runs such libraries on emulated older CPUs.

#include "tests/support/fixture.h"
#include "tests/support/tensors.h"
#include "tools/model_io/npy.h"

namespace granary {
namespace {

using LevelsTest = EndToEndTest;

// The embedding is tied to the product, and no extent is a multiple of a panel's width.
constexpr std::string_view kTied = R"(<ir_version: 8, opset_import: ["" : 18]>
  net (int64[n] ids, float[70, 37] w_table, float[37, 37] w_mix) => (float[n, 70] y) {
    rows = Gather(w_table, ids)
    mixed = MatMul(rows, w_mix)
    y = Gemm <transB = 1> (mixed, w_table) })";

TEST_F(LevelsTest, TakesEachLevelsKernelsFromTheCacheAndGivesTheSameBits) {
  WriteModel(kTied);
  Succeed("mkdir in");
  Ok(WriteNpy(folder_ / "in/input_0.npy", Integers({3}, {69, 0, 7})));
  std::set<std::string> keys;
  for (const char* level : {"v2", "v3", "v4", "v4-vnni"})
    keys.insert_range(Compile(Format("--target x86-64-{}", level)).keys);
  const Build native = Compile();
  Succeed("granary run out --inputs in --outputs own");

  for (const char* flags : {"", "--embed-weights"}) {
    const Build all = Compile(Format("--target x86-64 {}", flags));
    EXPECT_EQ(all.keys, keys);
    EXPECT_EQ(all.compiled, 0);
    EXPECT_LE(all.files.at("net.weights").size(), native.files.at("net.weights").size());
    Succeed("granary run out --inputs in --outputs all; cmp {own,all}/output_0.npy");
  }
}

}  // namespace
}  // namespace granary
