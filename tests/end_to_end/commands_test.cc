// What run, verify, check and inspect do when all is well.

#include <cmath>
#include <nlohmann/json.hpp>

#include "compiler/onnx/file/tensor_file.h"
#include "support/file.h"
#include "tests/support/fixture.h"
#include "tests/support/models.h"
#include "tests/support/tensors.h"
#include "tools/model_io/compare.h"
#include "tools/model_io/npy.h"

namespace granary {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;
using testing::MatchesRegex;

using CommandsTest = EndToEndTest;

TEST_F(CommandsTest, RunAnswersInTheFormatOfItsInputs) {
  // The weight between the two inputs gets no number.
  WriteModel(
      ModelOf(R"(net (float[2] a, float[2] w_unused, int64[2] b) => (float[2] y, int64[2] z) {
      converted = Cast <to = 1> (b)
      y = Sub(a, converted)
      z = Neg(b) })"));
  Compile();
  const TensorData a = Floats({2}, {1.5, 2});
  const TensorData b = TensorData::Of<int64_t>(DType::kI64, {2}, {1, -7});
  Succeed("mkdir pb npy");
  Ok(WriteTensorFile(folder_ / "pb/input_0.pb", a));
  Ok(WriteTensorFile(folder_ / "pb/input_1.pb", b));
  Ok(WriteNpy(folder_ / "npy/input_0.npy", a));
  Ok(WriteNpy(folder_ / "npy/input_1.npy", b));

  for (const auto& [format, read] : {std::pair{"pb", &ReadTensorFile}, {"npy", &ReadNpy}}) {
    EXPECT_EQ(Succeed(Format("rm -rf new; granary run out --inputs {} --outputs new", format)), "");
    const std::string y = Format("output_0.{}", format);
    const std::string z = Format("output_1.{}", format);
    EXPECT_THAT(FilesIn("new"), ElementsAre(Key(y), Key(z)));
    Ok(Compare(Ok(read(folder_ / "new" / y)), Floats({2}, {0.5, 9}), 0));
    Ok(Compare(Ok(read(folder_ / "new" / z)), TensorData::Of<int64_t>(DType::kI64, {2}, {-1, 7}),
               0));
  }
  EXPECT_THAT(Succeed("granary run out --inputs pb --outputs new --threads 3 --repeat 4 | tail -1"),
              MatchesRegex("median_ms=[0-9]+\\.[0-9]+\n"));
}

TEST_F(CommandsTest, NarrowTypesArePackedInPbFiles) {
  WriteModel(R"(<ir_version: 10, opset_import: ["" : 25]> net (int4[n, 3] x) => (y, z) {
      y = Transpose(x)
      z = Cast <to = 17> (x) })");
  Compile();
  EXPECT_THAT(Succeed("cat out/*.json"), HasSubstr(R"("f8e4m3fn")"));
  Succeed("mkdir in");
  Ok(WriteTensorFile(folder_ / "in/input_0.pb",
                     TensorData::Of<int8_t>(DType::kI4, {2, 3}, {1, 2, 3, -4, -8, 7})));
  Succeed("granary run out --inputs in --outputs new");
  EXPECT_THAT(Ok(MapFile(folder_ / "new/output_0.pb")).view, testing::EndsWith("\x03\xc1\x82\x73"));
  Ok(Compare(
      Ok(ReadTensorFile(folder_ / "new/output_1.pb")),
      TensorData::Of<uint8_t>(DType::kF8E4M3FN, {2, 3}, {0x38, 0x40, 0x44, 0xc8, 0xd0, 0x4e}), 0));
}

TEST_F(CommandsTest, SmallIntegersReachTheirProductPacked) {
  WriteModel(R"(<ir_version: 10, opset_import: ["" : 25]> net (float[1, 3] x) => (y)
      <int4[3, 2] q = {33, 195, 245}, float[2, 2] s = {1, 2, 3, 4}, int4[2, 2] z = {1, 240}> {
      w = DequantizeLinear <axis = 0, block_size = 2> (q, s, z)
      y = MatMul(x, w) })");
  Compile();
  EXPECT_THAT(Succeed("granary inspect net.onnx --stage kernels"),
              HasSubstr("bits=4, is_deferred=true"));
  Succeed("mkdir in");
  Ok(WriteNpy(folder_ / "in/input_0.npy", Floats({1, 3}, {1, 10, 100})));
  Succeed("granary run out --inputs in --outputs new");
  Ok(Compare(Ok(ReadNpy(folder_ / "new/output_0.npy")), Floats({1, 2}, {1520, -76}), 0));
}

TEST_F(CommandsTest, PrecisionRoundsWeightsOnlyWhenAsked) {
  const std::string weights = Join(std::vector<std::string>(size_t{64} * 64, "1.001"), ", ");
  WriteModel(ModelOf(Format(
      "net (float[1, 64] x) => (y) <float[64, 64] w = {{{}}}> {{ y = MatMul(x, w) }}", weights)));
  Succeed("mkdir in");
  Ok(WriteNpy(folder_ / "in/input_0.npy", Floats({1, 64}, std::vector<float>(64, 1))));
  for (const auto& [precision, weight] :
       {std::pair("f32", 1.001F), {"f16-weights", 1 + 0x1p-10F}, {"bf16-weights", 1}}) {
    Succeed(Format("granary compile net.onnx -o out --precision {}", precision));
    Succeed("granary run out --inputs in --outputs new");
    Ok(Compare(Ok(ReadNpy(folder_ / "new/output_0.npy")),
               Floats({1, 64}, std::vector(64, 64 * weight)), 2e-6));
  }
}

TEST_F(CommandsTest, ProfileCountsEachKernelsCallsAndNamesItsNodes) {
  WriteModel(ModelOf(R"(net (float[n, n] x) => (float[n, n] y) {
      square = MatMul(x, x)
      fourth = MatMul(square, square)
      y = Softmax(fourth) })"));
  Compile();
  Succeed("mkdir in");
  Ok(WriteNpy(folder_ / "in/input_0.npy", Floats({2, 2}, {0, 1, 1, 0})));
  const std::string table = Succeed("granary run out --inputs in --outputs new --profile");
  EXPECT_THAT(table, testing::StartsWith("kernel  calls         ms  share  GFLOP/s   GB/s"));
  EXPECT_THAT(table, testing::ContainsRegex("\n +0 +2 [^\n]*MatMul"));
  EXPECT_THAT(table, testing::ContainsRegex("\n +1 +1 [^\n]*Softmax"));
  EXPECT_THAT(table, testing::ContainsRegex("\n +all +3 [^\n]*100.0%"));
  EXPECT_THAT(FilesIn("new"), ElementsAre(Key("output_0.npy")));
}

TEST_F(CommandsTest, AModelWithoutInputsAnswersInPb) {
  WriteModel(ModelOf("net () => (float[2] y) <float[2] c = {3, -4}> { y = Abs(c) }"));
  Succeed("granary compile net.onnx -o out; granary run out --inputs tmp --outputs new");
  Ok(Compare(Ok(ReadTensorFile(folder_ / "new/output_0.pb")), Floats({2}, {3, 4}), 0));
}

TEST_F(CommandsTest, DimFixesNamedAndUnnamedDimensions) {
  WriteModel(ModelOf("net (float[batch, ?] x) => (float[batch, ?] y) { y = Relu(x) }"), {},
             "model.onnx");
  Succeed("mkdir test_data_set_0");
  Ok(WriteNpy(folder_ / "test_data_set_0/input_0.npy", Floats({2, 1}, {-1, 5})));
  Ok(WriteNpy(folder_ / "test_data_set_0/output_0.npy", Floats({2, 1}, {0, 5})));
  EXPECT_THAT(Succeed("granary verify . --dim batch=2 --dim x:1=1"), HasSubstr(".: ok"));
  EXPECT_EQ(Succeed("granary check --dim batch=2 --dim x:1=1 model.onnx"), "model.onnx: ok\n");
  Succeed("granary compile --dim batch=7 --dim x:1=3 model.onnx -o out");
  EXPECT_THAT(FilesIn("out").at("model.h"), HasSubstr(R"("y" f32[7, 3])"));
}

TEST_F(CommandsTest, CheckGroupsItsFindingsByCause) {
  WriteModel(ModelOf(R"(net (float[2] x) => (a, b, c, d) {
      [first] a = Frob(x)  [second] b = Twist(x)  c = Frob(x)  d = Frob(x) })"));
  EXPECT_THAT(Shell("granary compile net.onnx -o out").err,
              HasSubstr("`granary check` lists all 4 problems"));
  const Ended ended = Shell("granary check --json net.onnx absent.onnx");
  const auto models = nlohmann::json::parse(ended.out).at("models");
  EXPECT_EQ(ended.status, 1);
  EXPECT_EQ(models[0]["findings"][0]["operator"], "Frob");
  EXPECT_EQ(models[0]["findings"][0]["count"], 3);
  EXPECT_EQ(models[0]["findings"][1]["places"][0], "node 'second' (Twist)");
  EXPECT_EQ(models[1]["ok"], false);
}

TEST_F(CommandsTest, MetadataIsInTheManifestAndInNoKey) {
  const auto with = [&](std::string_view value) {
    WriteModel(Format(R"(<ir_version: 8, opset_import: ["" : 18], metadata_props: ["k" : "{}"]>
                         net (float[2] x) => (float[2] y) {{ y = Neg(x) }})",
                      value));
    return Compile().files;
  };
  const Files first = with("one");
  const Files second = with("</two>");
  EXPECT_THAT(Differences(first, second), ElementsAre("net.json"));
  EXPECT_EQ(nlohmann::json::parse(second.at("net.json"))["model"]["metadata_props"]["k"], "</two>");
}

TEST_F(CommandsTest, VerifyJudgesAQuantisedModelByItsDistance) {
  WriteModel(ModelOf("net (float[2] x) => (float[2] y) { y = Round(x) }"), {}, "model.onnx");
  WriteModel(ModelOf("net (float[2] x) => (float[2] y) { y = Identity(x) }"), {}, "whole.onnx");
  Succeed("mkdir test_data_set_0");
  Ok(WriteNpy(folder_ / "test_data_set_0/input_0.npy", Floats({2}, {3, 4.49})));
  const auto errors = [&](float expected, std::string_view flags) {
    Ok(WriteNpy(folder_ / "test_data_set_0/output_0.npy", Floats({2}, {3, expected})));
    return Shell(Format("granary verify . {}", flags)).err;
  };
  EXPECT_THAT(errors(5, ""), HasSubstr("is 4, expected 5"));
  EXPECT_EQ(errors(5, "--distance 0.18"), "");
  EXPECT_THAT(errors(5, "--distance 0.17"), HasSubstr("is 0.171 of its norm, and may be 0.17"));
  EXPECT_EQ(errors(5, "--original whole.onnx"), "");
  EXPECT_THAT(errors(4.6, "--original whole.onnx"), HasSubstr("from the original's output"));
  EXPECT_THAT(errors(-5, "--original whole.onnx"), HasSubstr("too far to judge by"));
  EXPECT_EQ(errors(4.49, "--model whole.onnx"), "");
  EXPECT_THAT(errors(NAN, "--distance 1"), HasSubstr("expected nan"));
}

TEST_F(CommandsTest, OneSeedGivesTheSameNumbersAtAnyThreadCount) {
  WriteModel(ModelOf("net () => (float[300, 999] y) { y = RandomNormal<shape=[300, 999]>() }"), {},
             "model.onnx");
  Succeed(R"(granary compile model.onnx -o out
             granary run out --inputs . --outputs test_data_set_0 --seed 18446744073709551615 --threads 1
             granary run out --inputs . --outputs test_data_set_1 --seed 18446744073709551615 --threads 5
             cmp test_data_set_{0,1}/output_0.pb
             granary verify . --seed 18446744073709551615)");
  EXPECT_THAT(Shell("granary verify .").err, HasSubstr("test_data_set_0/output_0.pb"));
}

TEST_F(CommandsTest, VerifyRunsDataSetsOfAnySize) {
  WriteModel(ModelOf("net (float[n] x) => (float[n] y) { y = Neg(x) }"), {}, "model.onnx");
  for (const int64_t size : {0, 1, 2}) {
    const std::filesystem::path data_set = folder_ / Format("test_data_set_{}", size);
    Ok(MakeFolder(data_set));
    Ok(WriteNpy(data_set / "input_0.npy", Floats({size}, std::vector(size, 1.0F))));
    Ok(WriteNpy(data_set / "output_0.npy", Floats({size}, std::vector(size, -1.0F))));
  }
  EXPECT_THAT(Succeed("granary verify ."), HasSubstr(".: ok"));
  Succeed("cp test_data_set_{1,2}/output_0.npy");
  EXPECT_THAT(Shell("granary verify .").err, HasSubstr("test_data_set_2/output_0.npy"));
}

TEST_F(CommandsTest, VerifyComparesEachElementWhateverTheOthersHold) {
  WriteModel(ModelOf("net (float[4] x) => (float[4] y) { y = Abs(x) }"), {}, "model.onnx");
  Succeed("mkdir test_data_set_0");
  Ok(WriteNpy(folder_ / "test_data_set_0/input_0.npy", Floats({4}, {1e9, NAN, 2, 0})));
  const auto verify = [&](float last, std::string_view flags) {
    Ok(WriteNpy(folder_ / "test_data_set_0/output_0.npy", Floats({4}, {1e9, NAN, 2, last})));
    return Shell(Format("granary verify . {}", flags));
  };
  EXPECT_THAT(verify(0.5, "").err, HasSubstr("element [3] is 0, expected 0.5 to within 0.0002"));
  EXPECT_THAT(verify(0.1F, "--tolerance 0.1").out,
              HasSubstr("ok, with errors of up to 50.0% of the tolerance"));
  EXPECT_THAT(verify(2e-5F, "--rtol 1e-3").err, HasSubstr("to within 1e-05"));
  EXPECT_EQ(verify(2e-5F, "--rtol 0 --atol 3e-5").status, 0);
  EXPECT_EQ(verify(0, "--atol 0 --tolerance 0").status, 2);
}

TEST_F(CommandsTest, BindTurnsAnInputIntoAConstant) {
  // The length of `shape` is the output's rank, so this compiles only with --bind.
  WriteModel(
      ModelOf("net (int64[rank] shape, float[2] x) => (float[?, ?] y) { y = Reshape(x, shape) }"),
      {}, "model.onnx");
  Succeed("mkdir test_data_set_0");
  Ok(WriteNpy(folder_ / "test_data_set_0/input_0.npy", Integers({2}, {2, 1})));
  Ok(WriteNpy(folder_ / "test_data_set_0/input_1.npy", Floats({2}, {3, 4})));
  Ok(WriteNpy(folder_ / "test_data_set_0/output_0.npy", Floats({2, 1}, {3, 4})));
  Ok(WriteTensorFile(folder_ / "tall.pb", Integers({2}, {2, 1})));
  Ok(WriteNpy(folder_ / "wide.npy", Integers({2}, {1, 2})));

  EXPECT_THAT(Shell("granary check model.onnx").err, HasSubstr("--bind"));
  EXPECT_EQ(Succeed("granary check --bind shape=tall.pb model.onnx"), "model.onnx: ok\n");
  EXPECT_THAT(Succeed("granary inspect model.onnx --bind shape=wide.npy --stage graph"),
              HasSubstr("f32[1, 2]"));
  EXPECT_THAT(Succeed("granary verify . --bind shape=tall.pb"), HasSubstr(".: ok"));
  EXPECT_THAT(Shell("granary verify . --bind shape=wide.npy").err,
              HasSubstr("input_0.npy: --bind gives input 'shape' another value"));

  Succeed(R"(mv test_data_set_0/input_{1,0}.npy
             granary verify . --bind shape=tall.pb
             granary compile model.onnx --bind shape=wide.npy -o out
             granary run out --inputs test_data_set_0 --outputs new)");
  Ok(Compare(Ok(ReadNpy(folder_ / "new/output_0.npy")), Floats({1, 2}, {3, 4}), 0));
}

TEST_F(CommandsTest, AReportMayGoIntoTheNewOutputFolder) {
  WriteModel(ModelOf("net (float[2] x) => (float[2] y) { y = Neg(x) }"));
  Succeed("granary compile net.onnx -o new/out --report ./new/out/report.json");
  EXPECT_THAT(FilesIn("new/out").at("report.json"), HasSubstr("local_hits"));
}

TEST_F(CommandsTest, VersionNamesTheBuildOfTheTaskProgram) {
  const std::string digest = Succeed(R"(sha256sum <"$SOURCE/tools/libexec/granary/granary-task")");
  EXPECT_THAT(Succeed("granary --version"),
              MatchesRegex(Format("granary [0-9.]+ \\(build {}\\)\n", digest.substr(0, 64))));
}

TEST_F(CommandsTest, VerifyPassesTheExampleAndLeavesNothingBehind) {
  EXPECT_THAT(Succeed(R"(granary verify "$SOURCE/examples/tiny_cnn")"),
              MatchesRegex("[^\n]*tiny_cnn: ok[^\n]*\n"));
  EXPECT_THAT(FilesIn("tmp"), IsEmpty());
}

TEST_F(CommandsTest, TextSavedOnWindowsIsTheSameModel) {
  Succeed(R"(cp "$SOURCE/examples/tiny_cnn/model.onnxtxt" plain.onnxtxt
             { printf '\xef\xbb\xbf'; sed 's/$/\r/' plain.onnxtxt; } >WINDOWS.ONNXTXT
             granary compile plain.onnxtxt --name net -o plain
             granary compile WINDOWS.ONNXTXT --name net -o windows)");
  EXPECT_THAT(Differences(FilesIn("plain"), FilesIn("windows")), IsEmpty());
}

TEST_F(CommandsTest, InspectPrintsEveryStage) {
  WriteModel(ModelOf(R"(net (float[4, 8] x, float[8, 16] w_dense) => (float[4, 16] y) {
      [dense] y = MatMul(x, w_dense) })"));
  for (const auto& [stage, mark] : {std::pair{"graph", "weight f32[8, 16]"},
                                    {"kernels", "matmul"},
                                    {"tensors", "reduce add"},
                                    {"loops", "vector"},
                                    {"llvm", "target triple = \"aarch64"},
                                    {"asm", "fmla"}}) {
    EXPECT_THAT(Succeed(Format("granary inspect net.onnx --target aarch64 --stage {}", stage)),
                testing::AllOf(HasSubstr(mark), HasSubstr("\"dense\"")));
  }
}

TEST_F(CommandsTest, EveryCommandHasHelp) {
  for (const std::string command : {"compile", "run", "verify", "check", "inspect", "cache"}) {
    EXPECT_THAT(Succeed("granary --help"), HasSubstr("\n  " + command));
    EXPECT_THAT(Succeed(Format("granary {} --help", command)), HasSubstr("granary " + command));
  }
}

}  // namespace
}  // namespace granary
