// A batch writes what `granary compile` would, compiles each kernel once, outlives bad models, and
// leaves alone what is unchanged.

#include <array>
#include <csignal>
#include <nlohmann/json.hpp>
#include <random>

#include "support/file.h"
#include "tests/support/fixture.h"
#include "tests/support/models.h"
#include "tools/model_io/npy.h"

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
  EXPECT_EQ(cold["kernels"]["shared"], 2 * one.unique);
  EXPECT_EQ(cold["models"][2]["kernels"]["shared"], one.unique);
  EXPECT_EQ(cold["models"][2]["kernels"]["local_hits"], 0);
  EXPECT_EQ(cold["seconds_saved"], 0);
  for (const char* name : {"v1", "v2", "v3"})
    ExpectAsCompiled(Format("out/{}", name), Format("in/{}.onnx", name));
  EXPECT_EQ(Batch("in", "rm -r out")["kernels"]["local_hits"], one.unique);
}

TEST_F(BatchTest, TheReportDoesNotDependOnTheNumberOfJobs) {
  // The first model is the slowest to plan, so others ask for its kernels before it does.
  for (int i = 0; i < 6; ++i)
    WriteModel(ResidualCnn(i == 0 ? 40 : 1, 7 + (i % 3)), {}, Format("in/m{}.onnx", i));
  const Json serial = Batch("in --no-cache --jobs 1");
  const Json parallel = Batch("in --no-cache --jobs 8", "mv out serial");
  EXPECT_EQ(serial["models"], parallel["models"]);
  EXPECT_EQ(serial["kernels"], parallel["kernels"]);
  Succeed("diff -r -x .granary serial out");
}

TEST_F(BatchTest, ManyModelsNeedNeitherACacheNorManyDescriptors) {
  for (int i = 100; i < 370; ++i)
    WriteModel(Scaling(Format("{}", 2 + (i % 3))), {}, Format("in/m{}.onnx", i));
  Json report = Batch("in --no-cache --jobs 2", "ulimit -n 200");
  EXPECT_EQ(report["models"].size(), 270);
  EXPECT_EQ(report["kernels"]["compiled_locally"], 3);
  EXPECT_EQ(Succeed("ls -A -I .granary out | wc -l"), "270\n");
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

TEST_F(BatchTest, AManifestGivesStateAndTheLastPosition) {
  WriteModel(ModelOf(R"(net (float[n, 2] x, float[p, 2] past) => (y, present) {
                          present = Concat<axis=0>(past, x)
                          y = Neg(present) })"),
             {}, "in/net.onnx");
  Batch("in");
  WriteManifest(R"({"path": "net.onnx", "state": {"pa*t": "pre*ent"}, "last_position": ["y"]})");
  Batch("in/list.json");
  ExpectAsCompiled("out/net", "in/net.onnx --state past=present --last-position y");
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
  // Either kernel may have been the first.
  const bool is_shared = !FilesIn("out/b").empty();
  for (const auto& [index, name] : {std::pair(0, "a"), {1, "b"}, {2, "c"}}) {
    if ((index != 1) == is_shared) {
      EXPECT_THAT(ended.err, ContainsRegex(Format(
                                 "in/{}.onnx: the kernel for [^\n]*killed by signal 9", name)));
      EXPECT_EQ(ReadReport()["models"][index]["status"], "failed");
      EXPECT_THAT(FilesIn(Format("out/{}", name)), IsEmpty());
    } else {
      EXPECT_EQ(ReadReport()["models"][index]["status"], "ok");
      ExpectAsCompiled(Format("out/{}", name), Format("in/{}.onnx", name));
    }
  }
}

TEST_F(BatchTest, AKilledBatchResumesFromTheCache) {
  for (int i = 100; i < 120; ++i)
    WriteModel(Scaling(i < 110 ? "2" : "3"), {}, Format("in/m{}.onnx", i));
  // Failures are printed in order, so the batch is killed once m100 is done. It cannot end before
  // that, since nothing reads the last model's weights.
  Succeed("touch in/m100x.onnx; mkdir -p out/m119; mkfifo errors out/m119/m119.weights");
  Shell("granary batch in -o out 2>errors & read -r <errors; kill -KILL $!; wait");
  Json report = Batch("in", "rm in/m100x.onnx out/m119/m119.weights; rm -rf out/m109");
  EXPECT_EQ(report["models"][0]["unchanged"], true);
  // The first ten have one kernel, which is a hit for whichever of them is built again first.
  int hits = 0;
  for (int i = 0; i < 10; ++i) hits += report["models"][i]["kernels"]["local_hits"].get<int>();
  EXPECT_EQ(hits, 1);
  EXPECT_EQ(Succeed("find out -name .granary -prune -o -type f ! -name '.*' -print | wc -l"),
            "100\n");
  ExpectAsCompiled("out/m119", "in/m119.onnx");
}

TEST_F(BatchTest, ASignalLeavesEachModelWholeOrAbsent) {
  for (int i = 100; i < 160; ++i) WriteModel(Scaling("2"), {}, Format("in/m{}.onnx", i));
  // The batch cannot end by itself, since nothing reads the last model's weights.
  Succeed("mkdir -p out/m159; mkfifo out/m159/m159.weights");
  const Ended ended = Shell(R"sh(granary batch in -o out --no-cache &
    while kill -0 $! && [ ! -e out/m100/m100.h ]; do sleep 0.01; done
    kill -TERM $!; wait $!)sh");
  EXPECT_EQ(ended.status, 128 + SIGTERM);
  EXPECT_EQ(FilesIn("out/m100").size(), 5);
  for (int i = 101; i < 159; ++i) {
    const std::string output = Format("out/m{}", i);
    if (!std::filesystem::exists(folder_ / output)) continue;
    EXPECT_THAT(FilesIn(output).size(), testing::AnyOf(0, 5)) << output;
  }
}

TEST_F(BatchTest, AnExecutorCompilesEachKernelOnceAndOneThatRefusesStopsTheBatch) {
  for (int i = 0; i < 12; ++i)
    WriteModel(Scaling(Format("{}", 2 + (i % 3))), {}, Format("in/m{}.onnx", i));
  const std::string serve = R"(echo 'read-write a-token-for-this-test' >tokens
    mkfifo started; granary serve --listen 127.0.0.1:0 --cache served --tokens tokens >started 2>log &
    trap 'kill $!; wait; rm started' EXIT; exec 3<started; read -r _ _ url <&3)";
  const std::string batch = "in --no-cache --jobs 0 --remote-executor $url";

  const Ended refused = Shell(Format("{}\ngranary batch {} -o out", serve, batch));
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, testing::MatchesRegex("granary: error: [^\n]*\n"));
  EXPECT_EQ(Succeed("find out -type f"), "");

  Json report =
      Batch(batch + " --remote-header 'authorization=Bearer a-token-for-this-test'", serve);
  EXPECT_EQ(report["kernels"]["unique"], 3);
  EXPECT_EQ(report["kernels"]["compiled_remotely"], 3);
  Succeed("granary batch in -o local; diff -r -x .granary local out");
}

TEST_F(BatchTest, SeveralTargetsEachGetAFolder) {
  WriteModel(Scaling("2"), {}, "in/net.onnx");
  WriteManifest(R"({"path": "net.onnx"},
                   {"path": "net.onnx", "name": "own", "target": "x86-64-v3"},
                   {"path": "net.onnx", "name": "last"})");
  const std::string batch = "in/list.json --target x86-64-v2 --target aarch64 --target=x86-64-v2";
  const Json report = Batch(batch + " --shard 1/2");
  EXPECT_THAT(Each(report, "output"),
              ElementsAre("x86-64-v2/net", "aarch64/net", "x86-64-v2/last", "aarch64/last"));
  EXPECT_THAT(Each(report, "target"), ElementsAre("x86-64-v2", "aarch64", "x86-64-v2", "aarch64"));
  EXPECT_THAT(Each(Batch(batch + " --shard 2/2"), "output"), ElementsAre("x86-64-v3/own"));
  ExpectAsCompiled("out/x86-64-v2/net", "in/net.onnx --target x86-64-v2");
  ExpectAsCompiled("out/aarch64/last", "in/net.onnx --name last --target aarch64");
  ExpectAsCompiled("out/x86-64-v3/own", "in/net.onnx --name own --target x86-64-v3");
  EXPECT_EQ(Batch(batch + " --target x86-64-v4")["unchanged"], 5);

  const Ended ended = Shell(Format(": >in/net.onnx; granary batch {} -o out", batch));
  EXPECT_THAT(ended.err, HasSubstr("error: aarch64: in/net.onnx: the file is empty"));
  EXPECT_EQ(Shell("granary batch in -o out --target aarch64 --target z80").status, 2);
  EXPECT_EQ(Shell("granary compile in/net.onnx -o o --target aarch64 --target native").status, 2);
}

// These run the examples' commands with the variables that each system sets.
TEST_F(BatchTest, TheExamplesForSlurmAndKubernetesCoverEveryModel) {
  for (int i = 0; i < 6; ++i) WriteModel(Scaling("2"), {}, Format("in/m{}.onnx", i));
  Succeed("mv in models; cp -L \"$SOURCE\"/examples/shards/* .");
  for (const char* shards : {
           R"sh(for id in $(seq $(sed -n 's/^#SBATCH --array=\(.*\)-/\1 /p' slurm.sbatch)); do
                  SLURM_ARRAY_TASK_ID=$id SLURM_CPUS_PER_TASK=2 bash slurm.sbatch & ids+=($!)
                done)sh",
           R"sh(script=$(sed -n '/- |/,/envFrom/p' kubernetes.yaml | sed '1d;$d')
                for index in $(seq 0 $(($(sed -n 's/ completions://p' kubernetes.yaml) - 1))); do
                  JOB_COMPLETION_INDEX=$index sh -euc "$script" & ids+=($!)
                done)sh"}) {
    Succeed(Format("rm -rf out; {}; for id in ${{ids[@]}}; do wait $id; done", shards));
    EXPECT_EQ(Succeed("cat out/report-*.json | grep -c '\"ok\"'; ls out/*/*.so | wc -l"), "6\n6\n");
    EXPECT_THAT(Succeed("granary batch models -o out --target x86-64-v3"),
                StartsWith("6 of 6 models (6 unchanged): "));
  }
}

TEST_F(BatchTest, ShardsPartitionTheModels) {
  for (const char* name : {"a", "b", "c"}) WriteModel(Scaling("2"), {}, Format("in/{}.onnx", name));
  EXPECT_THAT(Each(Batch("in --shard 2/2"), "name"), ElementsAre("b"));
  EXPECT_EQ(Succeed("ls -A out"), ".granary\nb\n");
  EXPECT_THAT(Each(Batch("in --shard 1/2"), "name"), ElementsAre("a", "c"));
  EXPECT_THAT(Each(Batch("in --shard 4/9223372036854775807"), "name"), IsEmpty());
  for (const char* shard : {"0/2", "3/2", "1", "1/0", "-1/2", "1/2/3", "a/b"})
    EXPECT_EQ(Shell(Format("granary batch in -o out --shard={}", shard)).status, 2) << shard;
}

using Names = std::vector<std::string>;

class UnchangedBatchTest : public BatchTest {
 protected:
  // The weights of `b` are in a file of their own.
  void Write(const std::string& name, uint32_t seed, std::string_view folder = "in") const {
    WriteModel(Scaling("2"), {.seed = seed, .external_data = name == "b"},
               Format("{}/{}.onnx", folder, name));
  }

  void WriteAll() const {
    for (const char* name : {"a", "b", "c"}) Write(name, 1);
  }

  // Runs a batch, and returns the models that it built. It must not have touched the others.
  Names Built(std::string_view arguments = "in", std::string_view before = "") const {
    const Json report = Batch(arguments, Format("{}\nmkdir -p out; {} >before", before, kList));
    const std::string touched = Succeed(Format("{} | diff before - || true", kList));
    Names built;
    for (const Json& model : report["models"]) {
      const auto name = model["name"].get<std::string>();
      EXPECT_EQ(touched.contains(Format("out/{}/", name)), model["unchanged"] == false) << name;
      EXPECT_EQ(model["status"], "ok");
      if (model["unchanged"] == false) built.push_back(name);
    }
    EXPECT_EQ(report["unchanged"], report["models"].size() - built.size());
    return built;
  }

  static constexpr std::string_view kList = R"(find out -printf '%p %i %T@ %C@\n' | sort)";
};

TEST_F(UnchangedBatchTest, WritesNothingAndClaimsNothing) {
  WriteAll();
  EXPECT_THAT(Built(), ElementsAre("a", "b", "c"));
  const std::string listing = Format("{}; find cache -type f -printf '%p %s %T@\\n' | sort", kList);
  const std::string before = Succeed(listing);
  EXPECT_THAT(Succeed("granary batch in -o out --report report.json"),
              StartsWith("3 of 3 models (3 unchanged): 0 kernels, 0 distinct: 0 from the cache, "));
  EXPECT_EQ(ReadReport()["seconds_saved"], 0);
  EXPECT_THAT(Succeed(R"(cd in; granary batch . -o "$PWD/../out/" --jobs 1 --no-cache)"),
              HasSubstr("(3 unchanged)"));
  EXPECT_EQ(Succeed(listing), before);
  // The inputs are guarded although no model is read.
  EXPECT_THAT(Shell("granary batch in -o out --report in/b.onnx.data").err,
              HasSubstr("would overwrite the input in/b.onnx.data"));
}

TEST_F(UnchangedBatchTest, RandomChangesRebuildJustTheirModels) {
  // In each, $1 is a model's name, $2 the file with its weights, and new/ holds it retrained.
  constexpr std::array kChanges{
      "cat new/$2 >in/$2",
      "touch -r in/$2 new/$2; cp -p new/$2 in/$2",
      "touch -r in/$2 new/$2; mv new/$2 in/$2",
      "touch in/$1.onnx",
      "rm out/$1/lib$1.a",
      "rm -r out/$1",
      "touch -r out/$1/$1.h time; printf x 1<>out/$1/$1.h; touch -r time out/$1/$1.h",
      "granary compile new/$1.onnx -o out/$1",
  };
  WriteAll();
  Succeed("mkdir new");
  Built();
  std::mt19937 random(1);
  size_t next = 0;
  for (uint32_t round = 2; next < 3 * kChanges.size(); ++round) {
    Names changed;
    std::string changes;
    for (const std::string name : {"a", "b", "c"}) {
      if (random() % 2 == 0) continue;
      Write(name, round, "new");
      changed.push_back(name);
      changes += Format("set -- {0} {0}.onnx{1}; {2}\n", name, name == "b" ? ".data" : "",
                        kChanges[next++ % kChanges.size()]);
    }
    SCOPED_TRACE(changes);
    ASSERT_EQ(Built("in", changes), changed);
    Succeed("rm -rf clean; granary batch in -o clean; diff -r -x .granary clean out");
  }
}

TEST_F(UnchangedBatchTest, EachFlagAndProgramCounts) {
  WriteModel(ModelOf(R"(net (float[n] x, float[1] k, float[1] j) => (float[n] y) {
                          product = Mul(x, k)  sum = Add(product, j)  y = Relu(sum) })"),
             {}, "in/a.onnx");
  const auto bind = [&](float value) {
    Ok(WriteNpy(folder_ / "k.npy", TensorData::Of(DType::kF32, {1}, std::vector{value})));
  };
  bind(1);
  Succeed("echo 'granary records 1' >records");
  std::string arguments = "in";
  const auto expect_built_once = [&](std::string_view before = "") {
    EXPECT_THAT(Built(arguments, before), ElementsAre("a")) << arguments << before;
    EXPECT_THAT(Built(arguments, before), IsEmpty()) << arguments << before;
  };
  for (const char* flag :
       {"", " --target aarch64", " --dim n=4", " --bind k=k.npy", " --extern Relu=rectify",
        " --precision tf32", " --embed-weights", " --data in", " --records records 2>>warnings"}) {
    arguments += flag;
    expect_built_once();
  }
  bind(2);
  expect_built_once();
  Succeed(Format("echo '{:032} aarch64 1.5 1 rule \"\"' >>records", 0));
  expect_built_once();

  EXPECT_THAT(Succeed("uniq warnings"), testing::MatchesRegex("[^\n]*no tuning record[^\n]*\n"));

  // A copy of the program is the same program, until its bytes differ.
  Succeed(R"(mkdir copy; cp -rL "$SOURCE/tools/bin" copy; ln -s "$SOURCE/tools/libexec" copy)");
  EXPECT_THAT(Built(arguments, "PATH=$PWD/copy/bin:$PATH"), IsEmpty());
  Succeed("chmod u+w copy/bin/granary; echo >>copy/bin/granary");
  expect_built_once("PATH=$PWD/copy/bin:$PATH");
}

TEST_F(UnchangedBatchTest, AFailedModelIsTriedAgain) {
  WriteAll();
  Built();
  Succeed("mv in/b.onnx.data data");
  for (int run = 0; run < 2; ++run) {
    EXPECT_THAT(Shell("granary batch in -o out").out,
                StartsWith("failed: b (in/b.onnx)\n2 of 3 models (2 unchanged): "));
  }
  EXPECT_THAT(Built("in", "cp data in/b.onnx.data"), ElementsAre("b"));
}

TEST_F(UnchangedBatchTest, DamagedStateOnlyMeansARebuild) {
  Write("b", 1);
  Built();
  for (const char* damage : {": >$1", "truncate -s -1 $1", "echo >>$1", "sed -i s/data/date/ $1",
                             "printf '\\377\\377\\377\\377' 1<>$1", "rm $1"})
    EXPECT_THAT(Built("in", Format("set -- out/.granary/*; {}", damage)), ElementsAre("b"));
  EXPECT_THAT(Built(), IsEmpty());

  Write("a", 1);
  const Ended ended = Shell("rm -r out/.granary; touch out/.granary; granary batch in -o out");
  EXPECT_EQ(ended.status, 0);
  EXPECT_THAT(ended.err, testing::MatchesRegex("granary: warning: [^\n]*out/.granary[^\n]*\n"));
}

TEST_F(UnchangedBatchTest, AWriteInTheSameSecondIsSeenWhereTimesAreWholeSeconds) {
  WriteAll();
  Succeed("mkdir new; granary batch in -o warm");
  Write("a", 2, "new");
  // One input changes just after it was read, and one output just after the batch has ended.
  const std::string coarse = R"(export LD_PRELOAD="$SOURCE/tests/end_to_end/libcoarse_clock.so")";
  Succeed(coarse + R"sh(
    sleep "0.$(printf %09d $((999999999 - 10#$(date +%N))))"; touch in/a.onnx
    granary batch in -o out &
    while kill -0 $! && [ ! -e out/a/a.json ]; do sleep 0.01; done
    cat new/a.onnx >in/a.onnx; wait $!; printf x 1<>out/b/b.h)sh");
  EXPECT_THAT(Built("in", coarse), ElementsAre("a", "b"));
  // The shim was in effect.
  EXPECT_THAT(Built(), ElementsAre("a", "b", "c"));
}

}  // namespace
}  // namespace granary
