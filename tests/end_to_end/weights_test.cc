// Which weights files a library takes, and how a damaged one is found.

#include "support/file.h"
#include "tests/support/fixture.h"
#include "tests/support/models.h"
#include "tests/support/tensors.h"
#include "tools/model_io/npy.h"

namespace granary {
namespace {

using testing::HasSubstr;

class WeightsTest : public EndToEndTest {
 protected:
  // Two like branches.
  static constexpr std::string_view kLeft = "p = MatMul(a, w_left)\n";
  static constexpr std::string_view kRight = "q = MatMul(b, w_right)\n";

  struct Export {
    std::string_view inputs = "float[n, 2] a, float[n, 2] b";
    std::string_view outputs = "float[n, 3] p, float[n, 3] q";
    std::string nodes = Format("{}{}", kLeft, kRight);
    uint32_t seed = 1;
  };

  void CompileInto(std::string_view folder, const Export& model) const {
    WriteModel(ModelOf(Format("net ({}, float[2, 3] w_left, float[2, 3] w_right) => ({}) {{ {} }}",
                              model.inputs, model.outputs, model.nodes)),
               {.seed = model.seed});
    Succeed(Format("granary compile net.onnx -o {}", folder));
  }

  void SetUp() override {
    CompileInto("out", {});
    Succeed("mkdir data");
    Ok(WriteNpy(folder_ / "data/input_0.npy", Floats({1, 2}, {1, 2})));
    Ok(WriteNpy(folder_ / "data/input_1.npy", Floats({1, 2}, {3, 4})));
  }

  // Checks the first library, with this model's weights, against this model's own library.
  Ended TryWeightsOf(const Export& model) const {
    CompileInto("other", model);
    return Shell(R"(granary run other --inputs data --outputs data
                    cp other/net.weights out
                    granary verify --compiled out --name net data --tolerance 0)");
  }
};

TEST_F(WeightsTest, RetrainedOrRenamedWeightsLoad) {
  EXPECT_EQ(TryWeightsOf({.seed = 2}).err, "");
  EXPECT_EQ(
      TryWeightsOf({.inputs = "float[batch, 2] a, float[batch, 2] c",
                    .outputs = "float[batch, 3] first, float[batch, 3] second",
                    .nodes = "[one] first = MatMul(a, w_left) [two] second = MatMul(c, w_right)",
                    .seed = 3})
          .err,
      "");
}

TEST_F(WeightsTest, WeightsOfAnExportThatIsWiredOtherwiseAreRefused) {
  constexpr std::string_view kInputs = "float[n, 2] b, float[n, 2] a";
  constexpr std::string_view kOutputs = "float[n, 3] q, float[n, 3] p";
  const std::string reordered = Format("{}{}", kRight, kLeft);
  for (const Export& model : {Export{.outputs = kOutputs}, Export{.inputs = kInputs},
                              Export{.nodes = "p = MatMul(b, w_left) q = MatMul(a, w_right)"},
                              Export{.nodes = "q = MatMul(a, w_left) p = MatMul(b, w_right)"},
                              // Its steps are the same as the first model's.
                              Export{.inputs = kInputs, .outputs = kOutputs, .nodes = reordered}}) {
    EXPECT_THAT(TryWeightsOf(model).err, HasSubstr("out/net.weights: belongs to other code"))
        << model.inputs << model.outputs << model.nodes;
  }
}

TEST_F(WeightsTest, TheChecksumFindsADamagedByteAnywhere) {
  EXPECT_EQ(Succeed("granary weights verify out/net.weights"), "out/net.weights: ok\n");
  const std::string good = FilesIn("out").at("net.weights");
  for (const size_t at : std::vector<size_t>{0, 8, 16, 23, 24, 56, 1000, 65'536, good.size() - 1}) {
    std::string bad = good;
    bad[at] = static_cast<char>(~bad[at]);
    Ok(WriteFile(folder_ / "bad.weights", bad));
    EXPECT_THAT(Shell("granary weights verify bad.weights out/net.weights"),
                testing::FieldsAre(1, "out/net.weights: ok\n", HasSubstr("error: bad.weights: ")))
        << at;
  }
  EXPECT_THAT(Shell(R"(granary run out --inputs data --outputs data; cp bad.weights out/net.weights
                       granary verify --compiled out --name net data)")
                  .err,
              HasSubstr("out/net.weights: is damaged"));
  for (const char* size : {"-1", "60", "9"}) {
    EXPECT_THAT(
        Shell(Format("truncate -s {} bad.weights; granary weights verify bad.weights", size)).err,
        HasSubstr("is truncated"));
  }
}

}  // namespace
}  // namespace granary
