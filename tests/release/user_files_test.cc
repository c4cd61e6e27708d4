// No command loses a user's file, takes in one that it should not, or builds from one that changes.

#include "support/file.h"
#include "tests/support/fixture.h"
#include "tests/support/models.h"
#include "tests/support/tensors.h"
#include "tools/model_io/npy.h"

namespace granary {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::MatchesRegex;

constexpr std::string_view kScale =
    "net (float[2] x, float[2] w_) => (float[2] y) { y = Mul(x, w_) }";
// Its weights take several blocks of the writer, and far more than a pipe holds.
constexpr std::string_view kLarge =
    "net (int64[2] at, float[250000, 4] w_) => (y) { y = Gather(w_, at) }";

class UserFilesTest : public EndToEndTest {
 protected:
  void SetUp() override {
    Succeed("mkdir d");
    WriteModel(ModelOf(kScale), {.external_data = true}, "d/net.onnx");
  }

  // A model whose one weight is the file at `location`.
  void WriteModelWithData(std::string_view path, std::string_view location) const {
    Ok(WriteFile(folder_ / path, ModelOf(Format(R"(net (float[2] x) => (y)
        <float[2] w = ["location": "{}"]> {{ y = Mul(x, w) }})",
                                                location))));
  }

  // The command must leave d/ as it was.
  void ExpectRefused(std::string_view command, std::string_view cause) const {
    SCOPED_TRACE(command);
    const Files before = FilesIn("d");
    const Ended ended = Shell(command);
    EXPECT_EQ(ended.status, 1);
    EXPECT_THAT(ended.err, AllOf(MatchesRegex("(granary: error: [^\n]*\n)+"), HasSubstr(cause)));
    EXPECT_THAT(Differences(before, FilesIn("d")), IsEmpty());
  }

  void ExpectInputKept(std::string_view arguments, std::string_view input) const {
    ExpectRefused(Format("granary {}", arguments), Format("overwrite the input {}\n", input));
  }

  // Runs `change` while `command` is in the middle of writing the pipe `weights`.
  static std::string ChangeMidway(std::string_view command, std::string_view weights,
                                  std::string_view change) {
    return Format(R"sh(rm -rf out; mkdir -p "$(dirname {1})"; mkfifo {1}; {0} &
                     exec 3<{1}; head -c 1000 <&3 >/dev/null; {2}; cat <&3 >/dev/null; wait $!)sh",
                  command, weights, change);
  }
};

TEST_F(UserFilesTest, CompileReplacesNoInput) {
  Succeed(R"(cp -L "$SOURCE/tests/release/formats/v1/records.txt" d; echo 'jobs = 1' >d/config.toml
             ln -s d/net.onnx soft; ln d/net.onnx.data hard; printf 12345678 >d/text.weights)");
  Ok(WriteNpy(folder_ / "d/x.npy", Floats({2}, {1, 2})));
  WriteModelWithData("d/text.onnxtxt", "text.weights");
  ExpectInputKept("compile d/text.onnxtxt -o d", "d/text.weights");
  ExpectInputKept("compile d/text.onnxtxt -o new/../d", "d/text.weights");

  const std::string compile =
      "compile d/net.onnx -o out --records d/records.txt --config d/config.toml --bind x=d/x.npy";
  for (const char* input :
       {"d/net.onnx", "d/net.onnx.data", "d/records.txt", "d/config.toml", "d/x.npy"}) {
    for (const char* flag : {"--report", "--trace", "--depfile"})
      ExpectInputKept(Format("{} {} {}", compile, flag, input), input);
  }
  ExpectInputKept(compile + " --report soft", "d/net.onnx");
  ExpectInputKept(compile + " --report hard", "d/net.onnx.data");
  Succeed("mkdir -p out; ln -s ../d/net.onnx out/net.pc");
  ExpectInputKept(compile + " --pkg-config", "d/net.onnx");
  ExpectRefused("granary compile d/net.onnx -o d --report d/net.json", "the output d/net.json");
}

TEST_F(UserFilesTest, ABatchReplacesNoInputOfAnyOfItsModels) {
  WriteModelWithData("d/later.onnxtxt", "net.weights");
  Succeed(R"(printf 12345678 >d/net.weights
             echo '{"version": 1, "models": [{"path": "net.onnx", "output": "d"},
                                             {"path": "later.onnxtxt"}]}' >d/batch.json)");
  ExpectInputKept("batch d/batch.json -o .", "d/net.weights");
  Succeed("test -e later/later.weights");
  ExpectInputKept("batch d/batch.json -o out --report d/batch.json", "d/batch.json");
  ExpectInputKept("batch d -o out --trace d/net.onnx.data", "d/net.onnx.data");
}

TEST_F(UserFilesTest, RunTuneAndReportReplaceNoInput) {
  Ok(WriteNpy(folder_ / "d/input_0.npy", Floats({2}, {1, 2})));
  Succeed("granary compile d/net.onnx -o d --name built; mkdir new");
  for (const char* input : {"d/input_0.npy", "d/built.weights", "d/libbuilt.so"}) {
    Succeed(Format("ln -sf ../{} new/output_0.npy", input));
    ExpectInputKept("run d --inputs d --outputs new", input);
  }
  Succeed("granary run d --inputs d --outputs d");

  ExpectInputKept("tune d/net.onnx --records records --log d/net.onnx.data", "d/net.onnx.data");
  ExpectInputKept("tune d/net.onnx --records d/net.onnx", "d/net.onnx");
  ExpectRefused("granary tune d/net.onnx --records d/r --cost-model-file d/r", "the output d/r");
  Succeed(R"(cp -L "$SOURCE/tests/release/formats/v1/records.txt" d
             granary tune --records d/records.txt --merge d/records.txt; touch d/config.toml)");
  ExpectInputKept("report --config d/config.toml --html d/config.toml", "d/config.toml");
  ExpectInputKept("report --cache cache/granary --html cache/granary/log/0", "cache/granary/log/0");
}

TEST_F(UserFilesTest, OutputsGoThroughLinksPipesAndDescriptors) {
  Succeed(R"(granary compile d/net.onnx -o plain
             mkdir out kept; ln -s ../kept/weights out/net.weights; mkfifo out/net.h
             touch out/libnet.so; chmod 750 out/libnet.so; echo first >log
             cat out/net.h >header &
             granary compile d/net.onnx -o out --report /dev/stdout >>log; wait $!
             test -L out/net.weights -a -p out/net.h
             cmp kept/weights plain/net.weights; cmp header plain/net.h; cmp {out,plain}/libnet.so)");
  EXPECT_EQ(Succeed("stat -c %a out/libnet.so"), "750\n");
  EXPECT_THAT(Succeed("cat log"), MatchesRegex("first\n\\{.*\"kernels\".*\\}\nnet for [^\n]*\n"));
}

TEST_F(UserFilesTest, AModelThatChangesDuringItsCompileIsRefused) {
  for (const bool is_external : {false, true}) {
    const std::string file = is_external ? "net.onnx.data" : "net.onnx";
    for (const std::string& change :
         {"truncate -s 0 " + file,
          Format("dd if=/dev/zero of={} bs=1M seek=2 count=1 conv=notrunc status=none", file)}) {
      WriteModel(ModelOf(kLarge), {.external_data = is_external});
      ExpectRefused(ChangeMidway("granary compile net.onnx -o out", "out/net.weights", change),
                    file + " changed while it was being read");
      EXPECT_EQ(Succeed("ls -A out"), "net.weights\n");
    }
  }
}

TEST_F(UserFilesTest, InABatchAModelThatChangesFailsAlone) {
  Succeed("mkdir models; cp d/* models");
  WriteModel(ModelOf(kLarge), {}, "models/large.onnx");
  ExpectRefused(ChangeMidway("granary batch models -o out", "out/large/large.weights",
                             ": >models/large.onnx"),
                "models/large.onnx changed while it was being read");
  EXPECT_EQ(FilesIn("out/net").size(), 5);
}

TEST_F(UserFilesTest, ALinkOutOfTheModelsFolderNeedsDeclaring) {
  Succeed("mkdir far; mv d/net.onnx.data far/data; ln -s ../far/data d/net.onnx.data");
  for (const char* command : {"compile d/net.onnx -o out", "check d/net.onnx", "batch d -o out",
                              "inspect d/net.onnx --stage graph"}) {
    ExpectRefused(Format("granary {}", command), "far/data, outside the model's folder");
    Succeed(Format("granary {} --data far/data", command));
  }
}

TEST_F(UserFilesTest, UnderBazelExternalDataMustBeAnInputOfTheAction) {
  constexpr std::string_view kCause = "d/net.onnx.data is not an input of this Bazel action";
  Succeed("printf '%s\\n' --output=out ./d/net.onnx >params");
  ExpectRefused("granary bazel @params", kCause);
  // Bazel does not notice changes inside a folder of sources.
  ExpectRefused("echo --data=./d >>params; granary bazel @params", kCause);
  Succeed("echo --data=./d/net.onnx.data >>params; granary bazel @params");

  const auto work = [&](std::string_view input) {
    return Succeed(Format(R"(echo '{{"arguments": ["--output=out", "./d/net.onnx"],
        "inputs": [{{"path": "{}"}}]}}' | granary bazel --persistent_worker)",
                          input));
  };
  EXPECT_THAT(work("d/net.onnx"), AllOf(HasSubstr(R"("exitCode":1)"), HasSubstr(kCause)));
  EXPECT_THAT(work("d/net.onnx.data"), HasSubstr(R"("exitCode":0)"));
}

TEST_F(UserFilesTest, ADepfileListsWhatDecidesTheOutputs) {
  Ok(WriteNpy(folder_ / "x #$.npy", Floats({2}, {1, 2})));
  EXPECT_EQ(Succeed(R"(granary compile d/net.onnx -o o --bind 'x=x #$.npy' --depfile o/d >/dev/null
                       sed "s|$(pwd -P)|HERE|" o/d)"),
            R"(o/net.h o/libnet.a o/libnet.so o/net.weights o/net.json: \
  HERE/d/net.onnx \
  HERE/d/net.onnx.data \
  HERE/x\ \#$$.npy
)");
}

}  // namespace
}  // namespace granary
