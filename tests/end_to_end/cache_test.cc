// Only what changed is compiled, the bytes are the same every time, and the store breaks no build.

#include "ir/tensor_data.h"
#include "support/file.h"
#include "tests/support/fixture.h"
#include "tests/support/models.h"

namespace granary {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;
using testing::MatchesRegex;

using CacheTest = EndToEndTest;

class NetworkTest : public EndToEndTest, public testing::WithParamInterface<std::string_view> {
 protected:
  void SetUp() override {
    WriteModel(text_);
    cold_ = Compile();
    ASSERT_EQ(cold_.hits, 0);
    ASSERT_GT(cold_.compiled, 3);
  }

  // Builds whatever net.onnx is by now.
  Build ExpectNothingCompiled() const {
    Build build = Compile();
    EXPECT_EQ(build.compiled, 0);
    EXPECT_EQ(build.keys, cold_.keys);
    return build;
  }

  const std::string text_ = GetParam() == "cnn" ? ResidualCnn() : TransformerLayer();
  Build cold_;
};

INSTANTIATE_TEST_SUITE_P(, NetworkTest, testing::Values("cnn", "transformer"),
                         [](const auto& test) { return std::string(test.param); });

TEST_P(NetworkTest, GivesTheSameFiveFilesHoweverItIsBuilt) {
  EXPECT_THAT(cold_.files, ElementsAre(Key("libnet.a"), Key("libnet.so"), Key("net.h"),
                                       Key("net.json"), Key("net.weights")));
  EXPECT_THAT(Differences(cold_.files, ExpectNothingCompiled().files), IsEmpty());
  for (const std::string_view flags : {"--jobs 1 --cache new", "--jobs 5 --no-cache"}) {
    const Build build = Compile(flags);
    EXPECT_EQ(build.hits, 0) << flags;
    EXPECT_THAT(Differences(cold_.files, build.files), IsEmpty()) << flags;
  }
  Succeed(R"(mkdir -p 'far/far away'; cp net.onnx far; cd 'far/far away'
             granary compile "$PWD/../net.onnx" -o . --no-cache)");
  EXPECT_THAT(Differences(cold_.files, FilesIn("far/far away")), IsEmpty());
}

TEST_P(NetworkTest, RetrainingChangesOnlyTheWeightsFile) {
  WriteModel(text_, {.seed = 2, .external_data = true});
  EXPECT_THAT(Differences(cold_.files, ExpectNothingCompiled().files), ElementsAre("net.weights"));

  // Values that tempt an optimiser to drop or merge weights.
  const std::filesystem::path data = folder_ / "net.onnx.data";
  for (const float value : {0.0F, 0.5F, 1.0F}) {
    const std::vector weights(std::filesystem::file_size(data) / sizeof(float), value);
    Ok(WriteFile(data, TensorData::Of(DType::kF32, {}, weights).bytes.view));
    EXPECT_THAT(Differences(cold_.files, ExpectNothingCompiled().files), ElementsAre("net.weights"))
        << value;
  }
}

TEST_P(NetworkTest, RenamingEveryTensorCompilesNothing) {
  WriteModel(RenameTensors(text_));
  // The libraries hold the names of ports, and of nodes for their messages.
  EXPECT_THAT(Differences(cold_.files, ExpectNothingCompiled().files),
              ElementsAre("libnet.a", "libnet.so", "net.h", "net.json"));
}

TEST_P(NetworkTest, ReorderingNodesCompilesNothing) {
  const std::string before = Succeed("cat net.onnx");
  WriteModel(ReorderNodes(text_));
  ASSERT_TRUE(Succeed("cat net.onnx") != before);
  ExpectNothingCompiled();
}

TEST_F(CacheTest, ADeeperNetworkOfTheSameBlocksCompilesNothing) {
  WriteModel(ResidualCnn(/*blocks=*/2));
  const Build shallow = Compile();
  WriteModel(ResidualCnn(/*blocks=*/7), {.seed = 2});
  const Build deep = Compile();
  EXPECT_EQ(deep.compiled, 0);
  EXPECT_EQ(deep.total, shallow.total + 5);
}

TEST_F(CacheTest, ANewWidthOfTheLastLayerCompilesAtMostTwoKernels) {
  WriteModel(ResidualCnn(/*blocks=*/2, /*classes=*/10));
  Compile();
  WriteModel(ResidualCnn(/*blocks=*/2, /*classes=*/37));
  EXPECT_THAT(Compile().compiled, testing::AnyOf(1, 2));
}

TEST_F(CacheTest, AnyOtherTargetAttributeTypeOrExtentIsAnotherKey) {
  std::set<std::string> keys;
  const auto expect_new_key = [&](std::string_view type, std::string_view shape,
                                  std::string_view op, std::string_view target = "x86-64-v3") {
    WriteModel(ModelOf(Format("net ({0}{1} x) => ({0}[] y) {{ y = {2} (x) }}", type, shape, op)));
    const Build build = Compile(Format("--target {}", target));
    SCOPED_TRACE(Format("{}{} {} for {}", type, shape, op, target));
    EXPECT_GE(build.compiled, 1);
    EXPECT_FALSE(std::ranges::includes(keys, build.keys));
    keys.insert(build.keys.begin(), build.keys.end());
  };
  for (const char* target : {"x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64"})
    expect_new_key("float", "[4, 8]", "Neg", target);
  for (const char* type : {"double", "int32", "int64"}) expect_new_key(type, "[4, 8]", "Neg");
  for (const char* shape : {"[5, 8]", "[4, 9]"}) expect_new_key("float", shape, "Neg");
  for (const char* op :
       {"Softmax <axis = 2>", "Softmax <axis = 3>", "LeakyRelu <alpha = 0.1>",
        "LeakyRelu <alpha = 0.1000001>", "Transpose <perm = [0, 1, 3, 2]>",
        "Transpose <perm = [0, 2, 1, 3]>", "MaxPool <kernel_shape = [1, 2], pads = [0, 1, 0, 0]>",
        "MaxPool <kernel_shape = [1, 2], pads = [0, 0, 0, 1]>"}) {
    expect_new_key("float", "[1, 4, 4, 4]", op);
  }
}

TEST_F(CacheTest, ManyProcessesShareOneStore) {
  WriteModel(ResidualCnn());
  Succeed(R"(for i in 1 2 3 4; do granary compile net.onnx -o out$i & builds+=($!); done
             for build in "${builds[@]}"; do wait "$build"; done
             granary cache verify)");
  const Build warm = Compile();
  EXPECT_EQ(warm.compiled, 0);
  for (const char* out : {"out1", "out2", "out3", "out4"})
    EXPECT_THAT(Differences(warm.files, FilesIn(out)), IsEmpty()) << out;
}

TEST_F(CacheTest, ADamagedOrUnusableStoreIsOneWarning) {
  WriteModel(ModelOf("net (float[8] x, float[8] w_bias) => (float[8] y) { y = Add(x, w_bias) }"));
  const Build healthy = Compile("--cache healthy");
  for (const std::string_view damage :
       {"truncate -c -s 100 store/rocksdb/*.sst", "rm store/rocksdb/*.sst",
        "echo nonsense >store/rocksdb/CURRENT", "echo 'granary store 99' >store/format",
        "rm -r store; touch store"}) {
    SCOPED_TRACE(damage);
    Succeed(Format("rm -rf store out; cp -r healthy store; {}", damage));
    const Ended ended = Shell("granary compile net.onnx -o out --cache store");
    EXPECT_EQ(ended.status, 0);
    EXPECT_THAT(ended.err, MatchesRegex("granary: warning: [^\n]*'store'[^\n]*\n"));
    EXPECT_THAT(Differences(healthy.files, FilesIn("out")), IsEmpty());
  }
}

}  // namespace
}  // namespace granary
