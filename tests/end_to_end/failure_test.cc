// Bad input, wrong calls, crashes and kills: one clear message, and earlier outputs left whole.

#include <csignal>

#include "support/file.h"
#include "tests/support/fixture.h"
#include "tests/support/models.h"
#include "tools/model_io/npy.h"

namespace granary {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::MatchesRegex;

constexpr int kFailedJob = 1;
constexpr int kWrongCall = 2;

constexpr std::string_view kLookup = R"(
    net (int64[2] tokens, float[5, 3] w_table) => (float[2, 3] y) {
      [embed] y = Gather(w_table, tokens) })";

// Starts with a good build of a small model in out/, and inputs for it in in/.
class FailureTest : public EndToEndTest {
 protected:
  void SetUp() override {
    WriteModel(ModelOf(kLookup));
    earlier_ = Compile().files;
    Succeed("mkdir in");
    WriteInput(TensorData::Of<int64_t>(DType::kI64, {2}, {4, -5}));
  }

  void TearDown() override {
    EXPECT_THAT(Differences(earlier_, FilesIn("out")), IsEmpty());
    EXPECT_THAT(FilesIn("tmp"), IsEmpty());
  }

  void WriteInput(const TensorData& tensor) const {
    Ok(WriteNpy(folder_ / "in/input_0.npy", tensor));
  }

  void ExpectOneError(std::string_view command, std::initializer_list<const char*> mentions,
                      int status = kFailedJob) const {
    SCOPED_TRACE(command);
    const Ended ended = Shell(command);
    EXPECT_EQ(ended.status, status);
    EXPECT_EQ(ended.out, "");
    EXPECT_THAT(ended.err, MatchesRegex("granary: error: [^\n]*\n"));
    for (const char* mention : mentions) EXPECT_THAT(ended.err, HasSubstr(mention));
  }

  // Every command that reads net.onnx must refuse it in the same words.
  void ExpectModelRefused(std::initializer_list<const char*> mentions) const {
    ExpectOneError("granary compile net.onnx -o out", mentions);
    ExpectOneError("granary check net.onnx", mentions);
    ExpectOneError("granary inspect net.onnx --stage loops", mentions);
  }

  void ExpectRunRefused(std::initializer_list<const char*> mentions) const {
    ExpectOneError("granary run out --inputs in --outputs new", mentions);
    EXPECT_FALSE(std::filesystem::exists(folder_ / "new"));
  }

  // Makes a model that needs tasks. Returns a command that compiles it with a script for each.
  std::string CompileWithTasksThatRun(std::string_view script) const {
    const std::filesystem::path program = folder_ / "task";
    Ok(WriteFile(program, Format("#!/bin/sh\n{}\n", script)));
    std::filesystem::permissions(program, std::filesystem::perms::owner_all);
    WriteModel(
        ModelOf("net (float[9] x, float[9] w_b) => (float[9] y) { [shift] y = Add(x, w_b) }"));
    return R"(LD_PRELOAD="$SOURCE/tests/end_to_end/libtask_stand_in.so" TASK_STAND_IN=./task )"
           "granary compile net.onnx -o out";
  }

  Files earlier_;
};

TEST_F(FailureTest, AMissingModel) {
  Succeed("rm net.onnx");
  ExpectModelRefused({"net.onnx", "No such file"});
}

TEST_F(FailureTest, ATruncatedModel) {
  Succeed("truncate -s -30 net.onnx");
  ExpectModelRefused({"net.onnx", "truncated"});
  Succeed("truncate -s 0 net.onnx");
  ExpectModelRefused({"net.onnx", "empty"});
}

TEST_F(FailureTest, AFileThatIsNotOnnx) {
  Succeed("echo '<html>Please sign in</html>' >net.onnx");
  ExpectModelRefused({"net.onnx", "cannot read it as an ONNX model"});
  Succeed("rm net.onnx; mkdir net.onnx");
  ExpectModelRefused({"net.onnx", "not a regular file"});
}

TEST_F(FailureTest, AnUnsupportedOperator) {
  WriteModel(ModelOf("net (float[2] x) => (float[2] y) { [odd] y = Frobnicate(x) }"));
  ExpectModelRefused({"net.onnx", "node 'odd' (Frobnicate)", "not supported"});
}

TEST_F(FailureTest, OperandsThatDoNotFit) {
  WriteModel(ModelOf("net (float[2, 3] x) => (float[2, 3] y) { [square] y = MatMul(x, x) }"));
  ExpectModelRefused({"net.onnx", "node 'square' (MatMul)"});
}

TEST_F(FailureTest, MissingOrTruncatedExternalData) {
  WriteModel(ModelOf(kLookup), {.external_data = true});
  Succeed("truncate -s 8 net.onnx.data");
  ExpectModelRefused({"net.onnx: node 'embed'", "'w_table'", "net.onnx.data is truncated"});
  Succeed("rm net.onnx.data");
  ExpectModelRefused({"net.onnx: node 'embed'", "'w_table'", "net.onnx.data: No such file"});
}

TEST_F(FailureTest, AnUnknownDimension) {
  WriteModel(ModelOf("net (float[batch, length] x) => (float[batch, length] y) { y = Relu(x) }"));
  ExpectOneError("granary compile net.onnx -o out --dim batch=1 --dim lenght=2",
                 {"net.onnx", "lenght", "batch, length"});
}

TEST_F(FailureTest, ABindingThatIsMissingUnknownOrOfTheWrongType) {
  const auto bind = [](const char* setting) {
    return Format("granary compile net.onnx -o out --bind {}", setting);
  };
  ExpectOneError(bind("tokens=none.pb"), {"--bind tokens", "none.pb", "No such file"});
  ExpectOneError(bind("token=in/input_0.npy"), {"net.onnx", "--bind token"});
  WriteInput(TensorData::Of<int32_t>(DType::kI32, {2}, {0, 1}));
  ExpectOneError(bind("tokens=in/input_0.npy"), {"net.onnx", "tokens", "i32"});
}

TEST_F(FailureTest, AReportThatCannotBeWrittenStopsTheBuild) {
  WriteModel(ModelOf(kLookup), {.seed = 2});
  ExpectOneError("granary compile net.onnx -o out --report none/report.json", {"none/report.json"});
  ExpectOneError("granary compile net.onnx -o out --report in", {"in", "folder"});
}

TEST_F(FailureTest, CheckListsEveryUnsupportedNodeOfEveryModel) {
  WriteModel(ModelOf(R"(net (float[2] x) => (float[2] y) {
      [first] a = Frobnicate(x)
      b = Relu(a)
      [second] c = com.example.Twist(b)
      [third] y = Frobnicate(c) })"),
             {}, "odd.onnx");
  const std::string problems =
      "granary: error: odd.onnx: node 'first' (Frobnicate) and 1 more: the operator is not "
      "supported\n"
      "granary: error: odd.onnx: node 'second' (com.example.Twist): the operator is not "
      "supported\n";
  EXPECT_THAT(Shell("granary check odd.onnx"), testing::FieldsAre(kFailedJob, "", problems));
  EXPECT_THAT(Shell("granary check odd.onnx net.onnx"),
              testing::FieldsAre(kFailedJob, "net.onnx: ok\n",
                                 problems + "granary: error: 1 of 2 models cannot be compiled\n"));
}

TEST_F(FailureTest, AnInputOfTheWrongTypeOrShapeOrNone) {
  WriteInput(TensorData::Of<int32_t>(DType::kI32, {2}, {0, 1}));
  ExpectRunRefused({"in/input_0.npy", "'tokens'", "i64[2]", "i32[2]"});
  WriteInput(TensorData::Of<int64_t>(DType::kI64, {1, 2}, {0, 1}));
  ExpectRunRefused({"in/input_0.npy", "'tokens'", "i64[2]", "i64[1, 2]"});
  Succeed("truncate -s -1 in/input_0.npy");
  ExpectRunRefused({"in/input_0.npy"});
  Succeed("rm in/input_0.npy");
  ExpectRunRefused({"'tokens'", "input_0.pb or input_0.npy"});
  Succeed("rmdir in");
  ExpectRunRefused({"in: No such file"});
}

TEST_F(FailureTest, AnIndexOutOfRangeNamesItsNode) {
  Succeed("granary run out --inputs in --outputs fine");
  for (const int64_t index : {int64_t{5}, int64_t{-6}, int64_t{1} << 40}) {
    WriteInput(TensorData::Of<int64_t>(DType::kI64, {2}, {0, index}));
    ExpectRunRefused({"index out of range", "embed"});
  }
}

TEST_F(FailureTest, RunNeedsOneModelForThisMachine) {
  ExpectOneError("granary run in --inputs in --outputs new", {"in: there is no compiled model"});
  Succeed("cp -r out both; granary compile net.onnx -o both --name arm --target aarch64");
  ExpectOneError("granary run both --inputs in --outputs new", {"arm, net", "--name"});
  ExpectOneError("granary run both --name arm --inputs in --outputs new",
                 {"libarm.so", "another architecture"});
}

TEST_F(FailureTest, VerifyNamesTheOutputThatDiffersAndGoesOn) {
  Succeed(R"(cp -rL "$SOURCE/examples/tiny_cnn" good; cp -r good bad; chmod -R u+w bad)");
  Ok(WriteNpy(folder_ / "bad/test_data_set_0/output_0.npy",
              TensorData::Of(DType::kF32, {1, 10}, std::vector(10, 0.1F))));
  ExpectOneError("granary verify bad", {"bad/test_data_set_0/output_0.npy"});
  EXPECT_THAT(Shell("granary verify bad good"),
              testing::FieldsAre(kFailedJob, HasSubstr("good: ok"), HasSubstr("1 of 2 cases")));
}

TEST_F(FailureTest, UsageErrors) {
  for (const auto& [arguments, mention] :
       {std::pair{"compile net.onnx", "--output"},
        {"compile -o out", "MODEL"},
        {"compile net.onnx more.onnx -o out", "more.onnx"},
        {"compile net.onnx -o out --target riscv", "riscv"},
        {"compile net.onnx -o out --jobs -1", "--jobs"},
        {"compile net.onnx -o out --dim batch", "NAME=EXTENT"},
        {"compile net.onnx -o out --dim batch=1 --dim batch=2", "two values"},
        {"compile net.onnx -o out --bind tokens", "INPUT=FILE"},
        {"compile net.onnx -o out --bind x=a --bind x=b", "two values"},
        {"run out --inputs in", "--outputs"},
        {"run out --inputs in --outputs new --repeat many", "--repeat"},
        {"inspect net.onnx --stage binary", "binary"},
        {"verify", "CASE_DIR"},
        {"check", "MODEL"}}) {
    ExpectOneError(Format("granary {}", arguments), {mention}, kWrongCall);
  }
}

TEST_F(FailureTest, OutputsThatCannotBeWritten) {
  ExpectOneError("granary compile net.onnx -o net.onnx/out", {"net.onnx/out"});
  // A full disk, as near as a test can come: only the weights file takes over 512 KiB.
  WriteModel(ModelOf("net (int64[2] at, float[50000, 3] w_) => (y) { y = Gather(w_, at) }"));
  ExpectOneError("trap '' XFSZ; ulimit -f 512; granary compile net.onnx -o out --no-cache",
                 {"out/net.weights", "File too large"});
}

TEST_F(FailureTest, ACrashedTaskIsReportedWithItsKernel) {
  ExpectOneError(CompileWithTasksThatRun("ulimit -c 0; echo 'last words' >&2; kill -SEGV $$"),
                 {"net.onnx", "the kernel for shift", "signal 11", "last words"});
  // The failure is not remembered.
  EXPECT_THAT(Succeed("granary compile net.onnx -o new"), HasSubstr("1 compiled"));
}

TEST_F(FailureTest, ATaskProgramOfAnotherBuildCompilesNothing) {
  Succeed(R"(mkdir -p mixed/{bin,libexec/granary}
             cp "$SOURCE/tools/bin/granary" mixed/bin
             { cat "$SOURCE/tools/libexec/granary/granary-task"; echo; } >mixed/libexec/granary/granary-task
             chmod +x mixed/libexec/granary/granary-task)");
  const std::string stats = Succeed("granary cache stats");
  ExpectOneError("mixed/bin/granary compile net.onnx -o out --target aarch64",
                 {"mixed/libexec/granary/granary-task is of another build"});
  EXPECT_EQ(Succeed("granary cache stats"), stats);
  // A warm build does not so much as read it.
  Succeed("rm -r mixed/libexec; mixed/bin/granary compile net.onnx -o new");
}

TEST_F(FailureTest, AKilledCompileLeavesNoTrace) {
  const std::string compile = CompileWithTasksThatRun(": >started; exec cat >/dev/null");
  for (const int signal : {SIGTERM, SIGKILL}) {
    const Ended ended = Shell(Format(R"(rm -f started
        {} &
        until [[ -e started ]]; do kill -0 $!; sleep 0.01; done
        kill -{} $!; wait $!)",
                                     compile, signal));
    EXPECT_EQ(ended.status, 128 + signal);
  }
  Succeed("granary cache verify");
}

}  // namespace
}  // namespace granary
