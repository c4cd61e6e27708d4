// `granary tune` on this machine, and builds with its records.

#include <csignal>

#include "compiler/target/host.h"
#include "tests/tune/fixture.h"

namespace granary {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST_F(Tuning, ADeeperModelNeedsNoMeasurement) {
  WriteModel(ResidualCnn(2));
  WriteModel(ResidualCnn(5), {.seed = 2}, "deeper.onnx");
  EXPECT_THAT(Tune("net.onnx"), AllOf(HasSubstr(" 0 already recorded"), Not(HasSubstr("left"))));
  const std::string records = Succeed("cat records");
  EXPECT_THAT(Tune("deeper.onnx net.onnx"), HasSubstr(" 0 searched in 0 trials"));
  EXPECT_EQ(Succeed("cat records"), records);

  WriteRecords(LastCandidates());
  Compile("--records records");
  ExpectRightAt({1, 3, 18, 18});
  EXPECT_THAT(Tune("net.onnx --again"), HasSubstr(" 0 already recorded"));
}

TEST_F(Tuning, CandidatesAreTheTasksOfABuild) {
  Tune();
  WriteRecords(LastCandidates());
  const Build tuned = Compile("--records records");
  EXPECT_EQ(tuned.compiled, 0);
  EXPECT_THAT(Differences(tuned.files, Compile("--records records --no-cache").files),
              testing::IsEmpty());
  EXPECT_THAT(Succeed("granary cache audit"), Not(HasSubstr("differs")));
}

TEST_F(Tuning, OneNewRecordCompilesOneKernelAndIsNamedAsTheCause) {
  Tune("net.onnx --at rows=9 --no-cache");
  Compile();
  const auto [key, record] = *LastCandidates().begin();
  WriteRecords({{key, record}});
  EXPECT_THAT(Succeed("granary explain net.onnx --records records"),
              AllOf(HasSubstr(Format("tuning record {} is new (record, ", key.hash)),
                    HasSubstr("1 of 2 distinct")));
  EXPECT_EQ(Compile("--records records").compiled, 1);
}

TEST_F(Tuning, SymbolicKernelsStayRightAtOtherSizes) {
  for (int seed = 0; seed < 3; ++seed) {
    Tune(Format("net.onnx --at rows=9 --at rows=64 --again --search random --seed {}", seed));
    WriteRecords(LastCandidates());
    Compile("--records records");
    for (const int64_t rows : {0, 1, 17, 131}) ExpectRightAt({rows, 24});
  }
}

TEST_F(Tuning, ARecordThatNoLongerFitsIsSkippedAndTunedAgain) {
  Tune();
  TuningRecords records = LastCandidates();
  for (auto& [key, record] : records) record.choices.begin()->second = 1'000'000'000;
  WriteRecords(records);
  const Ended ended = Shell("granary compile net.onnx -o skipped --records records");
  EXPECT_EQ(ended.status, 0);
  EXPECT_THAT(ended.err, AllOf(HasSubstr("warning: head: tuning record "), HasSubstr("cannot be")));
  EXPECT_THAT(Differences(FilesIn("skipped"), Compile().files), testing::IsEmpty());
  EXPECT_THAT(Tune(), HasSubstr(" 2 searched"));
  Compile("--records records");
}

TEST_F(Tuning, ARecordChoosesAConvolutionsAlgorithm) {
  WriteModel(ModelOf(
      R"(net (float[1, 64, side, side] x, float[64, 64, 3, 3] w_0) => (float[1, 64, side, side] y) {
      [mix] y = Conv<pads=[1, 1, 1, 1]>(x, w_0) })"));
  const std::string flags = "net.onnx --at side=12 --trials 1";
  const auto tune = [&](std::string_view more) {
    return Succeed(Format("granary tune --records records {} {} 2>/dev/null", flags, more));
  };
  EXPECT_THAT(tune(""), HasSubstr(" of 1 convolutions changed algorithm"));
  EXPECT_THAT(tune(""), AllOf(HasSubstr(" 0 searched"), Not(HasSubstr("algorithm"))));

  const RecordKey key = RecordKey::Of("conv 1x~1024x~1024x64 by 3x3x64x64",
                                      Ok(ResolveTarget("native")), Precision::kF32);
  TuningRecord record = Ok(ReadRecords(folder_ / "records")).at(key);
  for (const auto& [step, tiles] : {std::pair(1, ""), {2, "window=[4, 4]"}, {4, "window=[6, 6]"}}) {
    record.choices = {{"winograd.tile", step}};
    WriteRecords({{key, record}});
    const std::string graph =
        Succeed("granary inspect net.onnx --after use-winograd --records records");
    EXPECT_EQ(graph.contains("into_tiles"), step > 1);
    EXPECT_THAT(graph, HasSubstr(tiles));
    Compile("--records records");
    ExpectRightAt({1, 64, 7, 7});
  }

  record.choices = {{"winograd.tile", 1}};
  WriteRecords({{key, record}});
  EXPECT_THAT(tune(""), Not(HasSubstr("algorithm")));
  EXPECT_THAT(tune("--prune"), HasSubstr("after 0 were pruned"));
  const size_t count = Ok(ReadRecords(folder_ / "records")).size();
  EXPECT_THAT(Shell("granary compile net.onnx -o out --records records 2>&1").out,
              HasSubstr(Format("{0} of {0} tuning records applied", count)));

  record.choices = {{"winograd.tile", 3}};
  WriteRecords({{key, record}});
  EXPECT_THAT(Shell("granary compile net.onnx -o out --records records").err,
              HasSubstr("winograd.tile cannot be 3"));
}

TEST_F(Tuning, ADamagedLineIsNamedAndLeftAsItIs) {
  Tune();
  const std::string damaged = Succeed("sed -i '3s/^./x/' records; cat records");
  EXPECT_THAT(ErrorOf("net.onnx --at rows=9"), HasSubstr("records: line 3: "));
  EXPECT_THAT(Shell("granary compile net.onnx -o out --records records").err,
              HasSubstr("records: line 3: "));
  EXPECT_EQ(Succeed("cat records"), damaged);
}

TEST_F(Tuning, MergesFiles) {
  Tune("net.onnx --dim rows=3");
  Succeed("mv records three");
  Tune();
  EXPECT_EQ(Tune("--merge three --merge three"), "records: 4 records\n");
  Succeed("tail -n +2 records | LC_ALL=C sort --check");
}

TEST_F(Tuning, NamesRecordsFromAnotherProcessor) {
  Tune("net.onnx --dim rows=3");
  Succeed(R"(sed 's/".*"/"Other"/' records >other; rm records)");
  Tune();
  EXPECT_THAT(ErrorOf("--merge other", 0), AllOf(HasSubstr("from both"), HasSubstr("'Other'")));
  EXPECT_THAT(ErrorOf("net.onnx --dim rows=3", 0), HasSubstr("records from 'Other' are kept"));
}

TEST_F(Tuning, TakesAFolderOrAManifestAndPrunesWhatNoModelUses) {
  Succeed(R"(mkdir -p models/more; cp net.onnx models/more; echo broken >models/broken.onnx
    echo '{"version": 1, "models": [{"path": "net.onnx", "dims": {"rows": 3}}]}' >batch.json)");
  const Ended folder = Shell(Command("models --at rows=9"));
  EXPECT_THAT(folder.out, HasSubstr("2 searched"));
  EXPECT_THAT(folder.err, AllOf(HasSubstr("broken.onnx"), HasSubstr("1 of 2 models failed")));
  const std::string symbolic = Succeed("cat records");
  EXPECT_THAT(Tune("batch.json"), HasSubstr("2 searched"));

  EXPECT_THAT(ErrorOf("models --prune"), HasSubstr("broken.onnx"));
  EXPECT_EQ(Tune("net.onnx --prune --target aarch64"), "records: 4 records, after 0 were pruned\n");
  EXPECT_EQ(Tune("models/more --prune"), "records: 2 records, after 2 were pruned\n");
  EXPECT_EQ(Succeed("cat records"), symbolic);
}

TEST_F(Tuning, AKillKeepsTheRecordsSoFar) {
  Tune("net.onnx --dim rows=3");
  const TuningRecords before = Ok(ReadRecords(folder_ / "records"));
  for (const int signal : {SIGINT, SIGKILL}) {
    Daemon tuner(folder_,
                 "granary tune net.onnx --at rows=50 --records records --no-cache --trials 9999 "
                 "--log /dev/stdout");
    tuner.ReadLine();
    tuner.Signal(signal);
    EXPECT_EQ(tuner.Wait(), 128 + signal);
    EXPECT_THAT(Ok(ReadRecords(folder_ / "records")), testing::IsSupersetOf(before));
  }
}

TEST_F(Tuning, EndsAtItsLimitEvenIfItIsKeptWaiting) {
  Succeed(R"(printf '#!/bin/sh\nwhile read -r request; do :; done\n' >silent; chmod +x silent)");
  EXPECT_THAT(ErrorOf("net.onnx --at rows=9 --seconds 4 --cost-model ./silent", 0),
              HasSubstr("the time ran out"));
}

TEST_F(Tuning, RefusesWhatItCannotMeasure) {
  EXPECT_THAT(ErrorOf("net.onnx"), HasSubstr("'rows' is symbolic; name a size with --at rows=N"));
  EXPECT_THAT(ErrorOf("net.onnx --at rows=1,row=2"), HasSubstr("--at row: no model has"));
  EXPECT_THAT(ErrorOf("net.onnx --at rows=1000000000"), HasSubstr("tuning's limit"));
  EXPECT_THAT(ErrorOf("net.onnx --at rows=1 --target aarch64"),
              HasSubstr("no kernel can be measured"));
  EXPECT_THAT(ErrorOf("net.onnx --at rows=1 --cost-model false"),
              HasSubstr("exited with status 1"));
  EXPECT_THAT(ErrorOf("", 2), HasSubstr("MODEL is required"));
}

TEST_F(Tuning, TakesThePythonPlugInAndKeepsItsState) {
  const std::string tune = R"(PATH="$PYTHON_FOLDER:$PATH" )" +
                           Command(R"(net.onnx --at rows=9 --again --cost-model-file model \
                 --cost-model "$SOURCE/examples/cost_model/neighbours.py")");
  for (const size_t measured : {4, 8}) {
    EXPECT_THAT(Shell(tune).out, HasSubstr("in 4 trials"));
    const std::string state = nlohmann::json::parse(Succeed("cat model")).at("state");
    EXPECT_EQ(nlohmann::json::parse(state).size(), measured);
  }
  EXPECT_THAT(ErrorOf("net.onnx --at rows=9 --cost-model-file model"),
              HasSubstr("'neighbours.py'"));
}

TEST_F(Tuning, BuildsCandidatesOnAServer) {
  const ServerProcess server = Serve();
  EXPECT_THAT(Tune("net.onnx --at rows=9 --no-cache --jobs 0 --remote-executor " + server.url),
              HasSubstr("in 4 trials"));
  WriteRecords(LastCandidates());
  EXPECT_EQ(BuildWith("--records records --remote-cache " + server.url).remote_hits, 2);
}

TEST_F(Tuning, MeasuresAGpusKernels) {
  WriteModel(ModelOf(
      "net (float[4, 16] x, float[16, 16] w_0) => (float[4, 16] y) { y = MatMul(x, w_0) }"));
  EXPECT_THAT(Tune(Format("net.onnx {}", kSm80)), HasSubstr("in 2 trials"));
  EXPECT_THAT(Succeed("cat records"), AllOf(HasSubstr(" cuda:sm_80 "), HasSubstr("\"Fake GPU\"")));
  WriteRecords(LastCandidates());
  Compile(Format("{} --records records", kSm80));
  ExpectRightAt({4, 16});
}

TEST_F(Tuning, CompilingLoadsNoXgboost) {
  EXPECT_THAT(Shell("LD_DEBUG=libs granary compile net.onnx -o out").err,
              AllOf(HasSubstr("libonnx"), Not(HasSubstr("xgboost"))));
}

}  // namespace
}  // namespace granary
