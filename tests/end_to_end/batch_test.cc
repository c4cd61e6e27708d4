// A batch writes what `granary compile` would, compiles each kernel once, and outlives bad models.

#include <nlohmann/json.hpp>

#include "support/file.h"
#include "tests/support/fixture.h"
#include "tests/support/models.h"

namespace granary {
namespace {

using Json = nlohmann::json;
using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

// One kernel, which differs with the extent.
std::string Scaling(std::string_view extent) {
  return ModelOf(
      Format("net (float[{0}] x, float[1] w_k) => (float[{0}] y) {{ y = Mul(x, w_k) }}", extent));
}

class BatchTest : public EndToEndTest {
 protected:
  BatchTest() { Succeed("mkdir in"); }

  Json ReadReport() const { return Json::parse(Ok(MapFile(folder_ / "report.json")).view); }

  // Into out/. Returns the report, having checked that the models' counts add up to the batch's.
  Json Batch(std::string_view arguments, std::string_view before = "") const {
    Succeed(Format("{}\ngranary batch {} -o out --report report.json", before, arguments));
    Json report = ReadReport();
    for (const char* count : {"total", "compiled_locally"}) {
      int sum = 0;
      for (const Json& model : report["models"]) sum += model.at("kernels").at(count).get<int>();
      EXPECT_EQ(report["kernels"][count], sum) << count;
    }
    return report;
  }

  static std::vector<std::string> Each(const Json& report, const char* key) {
    std::vector<std::string> values;
    for (const Json& model : report.at("models"))
      values.push_back(model.at(key).get<std::string>());
    return values;
  }

  void WriteManifest(std::string_view models) const {
    Ok(WriteFile(folder_ / "in/list.json", Format(R"({{"version": 1, "models": [{}]}})", models)));
  }

  void ExpectAsCompiled(std::string_view output, std::string_view arguments) const {
    Succeed(Format("rm -rf alone; granary compile {} -o alone --cache other", arguments));
    EXPECT_THAT(Differences(FilesIn("alone"), FilesIn(output)), IsEmpty()) << output;
  }
};

TEST_F(BatchTest, VariantsOfOneModelCompileTheKernelsOfOne) {
  WriteModel(ResidualCnn());
  const Build one = Compile("--cache other");
  for (const uint32_t seed : {1U, 2U, 3U})
    WriteModel(ResidualCnn(), {.seed = seed, .external_data = seed == 2},
               Format("in/v{}.onnx", seed));

  Json cold = Batch("in");
  EXPECT_EQ(cold["kernels"]["total"], 3 * one.total);
  EXPECT_EQ(cold["kernels"]["unique"], one.unique);
  EXPECT_EQ(cold["kernels"]["compiled_locally"], one.unique);
  EXPECT_EQ(cold["models"][2]["kernels"]["local_hits"], one.unique);
  for (const char* name : {"v1", "v2", "v3"})
    ExpectAsCompiled(Format("out/{}", name), Format("in/{}.onnx", name));
  EXPECT_EQ(Batch("in")["kernels"]["local_hits"], one.unique);
}

TEST_F(BatchTest, ManyModelsNeedNeitherACacheNorManyDescriptors) {
  for (int i = 100; i < 370; ++i)
    WriteModel(Scaling(Format("{}", 2 + (i % 3))), {}, Format("in/m{}.onnx", i));
  Json report = Batch("in --no-cache --jobs 2", "ulimit -n 200");
  EXPECT_EQ(report["models"].size(), 270);
  EXPECT_EQ(report["kernels"]["compiled_locally"], 3);
  EXPECT_EQ(Succeed("ls -A out | wc -l"), "270\n");
  ExpectAsCompiled("out/m369", "in/m369.onnx");
}

TEST_F(BatchTest, EachModelOfAFolderGetsAnOutputOfItsOwn) {
  Succeed(
      "mkdir -p in/a in/b/c in/twin in/.hidden; touch in/notes.txt in/...onnx in/.hidden/x.onnx");
  for (const char* path :
       {"in/a/model.onnx", "in/b/c/model.ONNX", "in/b/net v1.2.onnx", "in/model.onnx",
        "in/twin.onnx", "in/twin/model.onnx", "in/twin.onnx.onnx"}) {
    WriteModel(Scaling("2"), {}, path);
  }
  Ok(WriteFile(folder_ / "in/twin.OnnxTxt", Scaling("2")));
  Succeed("ln -s .. in/a/up; ln -s a in/link");

  const Json report = Batch("./in/");
  EXPECT_THAT(Each(report, "output"),
              ElementsAre("a", "b/c", "b/net v1.2", "link", "model", "twin/model.onnx",
                          "twin.OnnxTxt", "twin.onnx", "twin.onnx.onnx"));
  EXPECT_THAT(Each(report, "name"), ElementsAre("a", "c", "net v1.2", "link", "model", "twin",
                                                "twin", "twin", "twin.onnx"));
  ExpectAsCompiled("out/b/c", "in/b/c/model.ONNX --name c");
  ExpectAsCompiled("out/twin.OnnxTxt", "in/twin.OnnxTxt");
}

TEST_F(BatchTest, AManifestsEntriesOverrideTheFlags) {
  WriteModel(Scaling("n"), {}, "in/net.onnx");
  WriteManifest(R"({"path": "net.onnx"},
                   {"path": "net.onnx", "name": "wide", "dims": {"n": 9}},
                   {"path": "../in/net.onnx", "output": "arm/./net/", "target": "aarch64"})");
  Succeed(R"(sed -i '1s/^/\xEF\xBB\xBF/; s/$/\r/' in/list.json)");
  EXPECT_THAT(Each(Batch("in/list.json --dim n=4 --target x86-64-v2"), "output"),
              ElementsAre("net", "wide", "arm/net"));
  ExpectAsCompiled("out/net", "in/net.onnx --dim n=4 --target x86-64-v2");
  ExpectAsCompiled("out/wide", "in/net.onnx --name wide --dim n=9 --target x86-64-v2");
  ExpectAsCompiled("out/arm/net", "in/net.onnx --dim n=4 --target aarch64");
}

TEST_F(BatchTest, AManifestBindsInputsToFilesBesideIt) {
  WriteModel(ModelOf("net (float[3] w_k) => (float[3] y) { y = Neg(w_k) }"), {}, "source.onnx");
  Succeed(
      "granary compile source.onnx -o source; mkdir none; granary run source --inputs none "
      "--outputs in");
  WriteModel(ModelOf("net (float[3] x, float[3] k) => (float[3] y) { y = Add(x, k) }"), {},
             "in/net.onnx");
  WriteManifest(R"({"path": "net.onnx", "bind": {"k": "output_0.pb"}})");
  Batch("in/list.json");
  ExpectAsCompiled("out/net", "in/net.onnx --bind k=in/output_0.pb");
}

TEST_F(BatchTest, ABadManifestIsRefusedWithItsEntryBeforeAnythingIsWritten) {
  WriteModel(Scaling("2"), {}, "in/net.onnx");
  const auto expect_refused = [&](std::string_view cause) {
    const Ended ended = Shell("granary batch in/list.json -o out/deep");
    EXPECT_EQ(ended.status, 1);
    EXPECT_THAT(ended.err, AllOf(StartsWith("granary: error: in/list.json: "), HasSubstr(cause)));
    EXPECT_FALSE(std::filesystem::exists(folder_ / "out"));
  };
  for (const auto& [fields, cause] : std::map<std::string, std::string>{
           {R"("dim": {})", R"(unknown key "dim")"},
           {R"("name": "net")", R"(its output "net" is also that of models[0])"},
           {R"("output": "./net/")", R"(its output "net" is also that of models[0])"},
           {R"("output": "a/../../b")", R"(its output "a/../../b" must be a folder within)"},
           {Format(R"("output": "{}/out")", folder_.string()), "its output"},
           {R"("output": "./")", R"(its output "./" must)"},
           {R"("output": "..\u0000")", R"("output" must be a string)"},
           {R"("name": "..")", R"(its output ".." must)"},
           {R"("name": "../b")", "the model's name"},
           {R"("name": 7)", R"("name" must be a string)"},
           {R"("target": "z80")", "unknown target"},
           {R"("dims": [1])", "dims: expected an object"},
           {R"("dims": {"n": -1})", R"(dims: "n" must be a whole number)"},
           {R"("dims": {"n": 1.5})", R"(dims: "n" must be a whole number)"},
           {R"("dims": {"n": 9223372036854775808})", R"(dims: "n" must be a whole number)"}}) {
    WriteManifest(Format(R"({{"path": "net.onnx"}}, {{"path": "b.onnx", {}}})", fields));
    expect_refused(R"(models[1] ("b.onnx"): )" + cause);
  }
  for (const auto& [models, cause] : std::map<std::string, std::string>{
           {"", "at least one model"},
           {"{}", R"(models[0]: "path" is missing)"},
           {R"("net.onnx")", "models[0]: expected an object"},
           {R"({}, {"dims": {"n": 1, "n": 2}})", R"(models[1]: the key "n" appears twice)"},
           {"{\n", "line 2"},
           {std::string(100'000, '[') + std::string(100'000, ']'), "expected an object"}}) {
    WriteManifest(models);
    expect_refused(cause);
  }
  for (const char* text : {"[]", R"({"version": 2, "models": [{"path": "net.onnx"}]})"}) {
    Ok(WriteFile(folder_ / "in/list.json", text));
    expect_refused(R"("version": 1)");
  }
  Succeed("truncate -s 0 in/list.json");
  expect_refused("neither a folder nor a JSON manifest");
  EXPECT_THAT(Shell("granary batch tmp -o out").err, HasSubstr("tmp holds no .onnx"));
}

TEST_F(BatchTest, BrokenModelsDoNotStopTheOthers) {
  for (const char* path : {"in/a.onnx", "in/blocked.onnx", "in/z.onnx"})
    WriteModel(Scaling("2"), {}, path);
  Succeed(
      R"(echo nonsense >in/corrupt.onnx; ln -s nowhere in/$'gone\xff.onnx'; mkdir out; touch out/blocked)");
  const Ended ended = Shell("granary batch in -o out --report report.json");
  EXPECT_EQ(ended.status, 1);
  EXPECT_THAT(ended.out,
              StartsWith("failed: blocked (in/blocked.onnx)\nfailed: corrupt (in/corrupt.onnx)\n"));
  EXPECT_THAT(ended.out, HasSubstr("\n2 of 5 models: 2 kernels, 1 distinct"));
  EXPECT_THAT(ended.err,
              AllOf(HasSubstr("error: in/corrupt.onnx: "), HasSubstr("3 of 5 models failed")));
  Json report = ReadReport();
  EXPECT_EQ(report["failed"], 3);
  EXPECT_THAT(Each(report, "status"), ElementsAre("ok", "failed", "failed", "failed", "ok"));
  EXPECT_THAT(report["models"][1]["error"].get<std::string>(), HasSubstr("out/blocked"));
  ExpectAsCompiled("out/z", "in/z.onnx");
}

TEST_F(BatchTest, ACrashFailsOnlyTheModelsThatNeedItsKernel) {
  WriteModel(Scaling("2"), {}, "in/a.onnx");
  WriteModel(Scaling("3"), {}, "in/b.onnx");
  WriteModel(Scaling("2"), {}, "in/c.onnx");
  // The first task crashes.
  const Ended ended = Shell(R"sh(
    printf '#!/bin/sh\nif [ -e crashed ]; then exec "%s" "$@"; fi\n: >crashed; kill -KILL $$\n' \
      "$SOURCE/tools/libexec/granary/granary-task" >task
    chmod +x task
    LD_PRELOAD="$SOURCE/tests/end_to_end/libtask_stand_in.so" TASK_STAND_IN=./task \
      granary batch in -o out --jobs 1 --report report.json)sh");
  EXPECT_EQ(ended.status, 1);
  EXPECT_THAT(ended.err, ContainsRegex("in/c.onnx: the kernel for [^\n]*killed by signal 9"));
  EXPECT_THAT(Each(ReadReport(), "status"), ElementsAre("failed", "ok", "failed"));
  EXPECT_THAT(FilesIn("out/a"), IsEmpty());
  ExpectAsCompiled("out/b", "in/b.onnx");
}

TEST_F(BatchTest, AKilledBatchResumesFromTheCache) {
  for (int i = 100; i < 260; ++i)
    WriteModel(Scaling(Format("{}", 2 + (i % 3))), {}, Format("in/m{}.onnx", i));
  // The first failure is printed after its wave, so the batch is killed between two.
  Succeed("touch in/a.onnx");
  Shell("mkfifo errors; granary batch in -o out 2>errors & read -r <errors; kill -KILL $!; wait");
  Json report = Batch("in", "rm in/a.onnx");
  EXPECT_EQ(report["kernels"]["local_hits"], 3);
  EXPECT_EQ(Succeed("find out -type f | wc -l"), "800\n");
  ExpectAsCompiled("out/m259", "in/m259.onnx");
}

TEST_F(BatchTest, ShardsPartitionTheModels) {
  for (const char* name : {"a", "b", "c"}) WriteModel(Scaling("2"), {}, Format("in/{}.onnx", name));
  EXPECT_THAT(Each(Batch("in --shard 2/2"), "name"), ElementsAre("b"));
  EXPECT_EQ(Succeed("ls -A out"), "b\n");
  EXPECT_THAT(Each(Batch("in --shard 1/2"), "name"), ElementsAre("a", "c"));
  EXPECT_THAT(Each(Batch("in --shard 4/9223372036854775807"), "name"), IsEmpty());
  for (const char* shard : {"0/2", "3/2", "1", "1/0", "-1/2", "1/2/3", "a/b"})
    EXPECT_EQ(Shell(Format("granary batch in -o out --shard={}", shard)).status, 2) << shard;
}

}  // namespace
}  // namespace granary
