// The compiled libraries, in C programs and through dlopen, on every target.

#include <csignal>
#include <random>
#include <sstream>

#include "compiler/lower/evaluate.h"
#include "compiler/onnx/import.h"
#include "compiler/target/host.h"
#include "support/file.h"
#include "tests/support/fixture.h"
#include "tests/support/models.h"
#include "tests/support/tensors.h"
#include "tools/model_io/compare.h"
#include "tools/model_io/loaded_model.h"
#include "tools/model_io/npy.h"

namespace granary {
namespace {

constexpr double kTolerance = 1e-4;

// A network with an input, and the output that interpreting its unoptimised graph gives.
struct Case {
  std::filesystem::path model;
  TensorData input;
  TensorData expected;
};

Case MakeCase(std::string_view text, const std::vector<int64_t>& input_shape) {
  const std::filesystem::path path = NewTestFolder() / "model.onnx";
  Ok(WriteTestModel(path, text));
  std::vector<float> values(std::ranges::fold_left(input_shape, int64_t{1}, std::multiplies()));
  std::mt19937 random(1);
  for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
  const std::vector inputs{TensorData::Of(DType::kF32, input_shape, values)};
  return {path, inputs[0], Ok(Evaluate(Ok(ImportOnnx(path)).function, inputs)).at(0)};
}

const Case& Cnn() {
  static const Case made = MakeCase(ResidualCnn(), {1, 3, 18, 18});
  return made;
}

const Case& Transformer() {
  static const Case made = MakeCase(TransformerLayer(), {1, 11, 24});
  return made;
}

void ExpectClose(std::string_view bytes, const TensorData& expected) {
  ASSERT_EQ(bytes.size(), expected.bytes.view.size());
  const TensorData actual{expected.dtype, expected.shape, SharedBytes::Own(std::string(bytes))};
  Ok(Compare(actual, expected, kTolerance));
}

template <typename Word>
std::vector<Word> Words(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<Word>(stream), {}};
}

class LibraryTest : public EndToEndTest {
 protected:
  void CompileAs(std::string_view name, const Case& network, std::string_view target) const {
    Succeed(Format("granary compile '{}' -o out --name {} --target {}", network.model.string(),
                   name, target));
  }

  // Builds a program as strict C99 and returns the command that runs it. It gets no compiler's
  // support library, since a model may need nothing but glibc.
  std::string BuildProgram(std::string_view target, std::string_view source,
                           std::string_view libraries) const {
    const std::string_view architecture = target.starts_with("aarch64") ? "aarch64" : "x86_64";
    const std::string root = Format(R"("$TOOLCHAIN/{}-conda-linux-gnu/sysroot")", architecture);
    Succeed(Format(R"("$TOOLCHAIN/bin/clang-22" --no-default-config --target={0}-unknown-linux-gnu \
        --sysroot={1} -fuse-ld=lld -no-pie -nostdlib {1}/usr/lib/crt{{1,i,n}}.o \
        -std=c99 -pedantic -Wall -Wextra -Werror -Iout "$SOURCE/{2}" {3} -lc -lm -lpthread \
        -o program)",
                   architecture, root, source, libraries));
    return target.starts_with("aarch64") ? Format(R"("$QEMU_AARCH64" -L {} ./program)", root)
                                         : "./program";
  }

  // Links two compiled models into one program in each way there is, and checks their answers.
  void ExpectBothInOneProgram(const Case& first, const Case& second,
                              std::string_view target) const {
    Ok(WriteFile(folder_ / "inputs",
                 std::string(first.input.bytes.view).append(second.input.bytes.view)));
    for (const std::string_view libraries :
         {"out/libfirst.a out/libsecond.a",
          "-Wl,--whole-archive out/libfirst.a out/libsecond.a -Wl,--no-whole-archive",
          "out/libfirst.so out/libsecond.so -Wl,-rpath,out"}) {
      SCOPED_TRACE(libraries);
      const std::string outputs =
          Succeed(BuildProgram(target, "tests/end_to_end/two_models.c", libraries) + " <inputs");
      const size_t split = first.expected.bytes.view.size();
      ExpectClose(outputs.substr(0, split), first.expected);
      ExpectClose(outputs.substr(split), second.expected);
    }
  }
};

TEST_F(LibraryTest, ModelsForTwoTargetsShareAProgramOrAProcess) {
  CompileAs("first", Cnn(), "x86-64-v2");
  CompileAs("second", Transformer(), "native");
  ExpectBothInOneProgram(Cnn(), Transformer(), "native");

  LoadedModel first = Ok(LoadedModel::Load(folder_ / "out", "first", 1));
  LoadedModel second = Ok(LoadedModel::Load(folder_ / "out", "second", 2));
  ExpectClose(Ok(first.Run({Cnn().input})).at(0).bytes.view, Cnn().expected);
  ExpectClose(Ok(second.Run({Transformer().input})).at(0).bytes.view, Transformer().expected);
}

TEST_F(LibraryTest, ModelsWithTheSameKernelsShareAProgram) {
  const Case deeper = MakeCase(ResidualCnn(/*blocks=*/3), Cnn().input.shape);
  CompileAs("first", Cnn(), "native");
  CompileAs("second", deeper, "native");
  ExpectBothInOneProgram(Cnn(), deeper, "native");
}

TEST_F(LibraryTest, TheSentenceExampleTokenizesPadsAndPools) {
  WriteModel(ModelOf(R"(minilm (int64[b, n] ids, int64[b, n] mask, int64[b, n] types,
      float[8, 384] w_table) => (float[b, n, 384] y) { y = Gather(w_table, ids) })"));
  Ok(WriteFile(folder_ / "vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\nbarn\nbar\n##s\n!\n"));
  Succeed("granary compile net.onnx --name minilm -o out");
  const std::string program =
      BuildProgram("native", "examples/embed_sentences/embed.c",
                   R"("$SOURCE/examples/embed_sentences/wordpiece.c" out/libminilm.a)");
  // In this model order does not matter, so those with the same pieces have a cosine of 1.
  EXPECT_EQ(Succeed(Format(R"(printf 'Barns!\nbarx\n\n! barns\n\nhay\n' | {} {})", program,
                           "out/minilm.weights vocab.txt")),
            "a batch of 2 x 5 tokens\na batch of 1 x 5 tokens\na batch of 1 x 3 tokens\n"
            "\nBarns!\n  1.0000  ! barns\n\nbarx\n  1.0000  hay\n"
            "\n! barns\n  1.0000  Barns!\n\nhay\n  1.0000  barx\n");
}

class HostProgramTest : public LibraryTest {
 protected:
  void ExpectToBear(std::string_view habit, std::string_view graph, std::string_view target) const {
    const char* externs = graph.contains("Relu") ? "--extern Relu=copy_and_spoil" : "";
    WriteModel(ModelOf(graph));
    Compile(Format("--target {} {}", target, externs));
    EXPECT_EQ(Succeed(Format(
                  "{} {}", BuildProgram(target, "tests/end_to_end/host_program.c", "out/libnet.a"),
                  habit)),
              "");
  }

  // It reads, computes and rounds subnormals: at load, and before and after an extern function.
  static constexpr std::string_view kSubnormals = R"(
      net (float16[262144] x, float[262144] w_any) => (float[262144] y)
          <float tiny = {1e-33}, float three = {3}> {
        wide = Cast <to = 1> (x)
        small = Mul(wide, tiny)
        copied = Relu(small)
        derived = Exp(w_any)
        scaled = Mul(copied, derived)
        y = Div(scaled, three) })";
  static constexpr std::string_view kEndless = R"(net (bool go) => (float y) <float zero = {0}> {
      y = Loop <body = step (int64 i, bool on, float a) => (bool more, float b) {
        more = And(on, go)
        b = Identity(a) }> ("", go, zero) })";
};

TEST_F(HostProgramTest, NoThreadsFloatingPointModeChangesAResult) {
  for (const char* target : {"x86-64-v2", "native", "aarch64"})
    ExpectToBear("modes", kSubnormals, target);
}

TEST_F(HostProgramTest, AForkedChildUsesAndDestroysPoolsInAnyOrder) {
  ExpectToBear("fork", kSubnormals, "native");
}

TEST_F(HostProgramTest, AnEndlessLoopCanBeCancelled) {
  for (const char* target : {"native", "aarch64"}) ExpectToBear("cancel", kEndless, target);
}

TEST_F(HostProgramTest, CtrlCEndsTheCommandsThatRunAnEndlessLoop) {
  WriteModel(ModelOf(kEndless), {}, "model.onnx");
  Succeed("mkdir test_data_set_0; granary compile model.onnx -o out");
  Ok(WriteNpy(folder_ / "test_data_set_0/input_0.npy", Truth(true)));
  Ok(WriteNpy(folder_ / "test_data_set_0/output_0.npy", Floats({}, {0})));
  for (const char* command : {"run out --inputs test_data_set_0 --outputs new", "verify ."}) {
    // Without job control, a command in the background ignores the signal.
    const Ended ended = Shell(Format(R"sh(set -m; granary {} &
        until grep -q libmodel.so /proc/$!/maps && [[ -z "$(ls tmp)" ]]; do
          kill -0 $!; sleep 0.02
        done
        kill -INT $!; wait $!)sh",
                                     command));
    EXPECT_EQ(ended.status, 128 + SIGINT) << ended.err;
  }
}

class TargetTest : public LibraryTest, public testing::WithParamInterface<std::string_view> {
 protected:
  // Programs for aarch64 run under qemu.
  static bool CanRun() {
    return std::string_view(GetParam()).starts_with("aarch64") ||
           HostCanRun(Ok(TargetNamed(GetParam())));
  }

  std::set<std::string> Symbols(std::string_view arguments) const {
    std::set<std::string> symbols;
    for (const std::string& word :
         Words<std::string>(Succeed(Format(R"("$TOOLCHAIN/bin/llvm-nm" -j {})", arguments)))) {
      const bool is_archive_member = word.ends_with(':');
      if (!is_archive_member) symbols.insert(word.substr(0, word.find('@')));
    }
    return symbols;
  }
};

INSTANTIATE_TEST_SUITE_P(, TargetTest,
                         testing::Values("x86-64-v2", "x86-64-v3", "x86-64-v4", "x86-64-v4-vnni",
                                         "aarch64", "aarch64-dotprod"));

TEST_P(TargetTest, AgreesWithTheInterpreter) {
  if (!CanRun()) GTEST_SKIP() << "this machine lacks the instructions of " << GetParam();
  CompileAs("first", Cnn(), GetParam());
  CompileAs("second", Transformer(), GetParam());
  ExpectBothInOneProgram(Cnn(), Transformer(), GetParam());
}

TEST_P(TargetTest, TheCExampleAgreesWithOnnxRuntime) {
  if (!CanRun()) GTEST_SKIP() << "this machine lacks the instructions of " << GetParam();
  Succeed(Format(R"(cp -rL "$SOURCE/examples/tiny_cnn" .
                    granary compile tiny_cnn/model.onnxtxt --name tiny_cnn -o out --target {})",
                 GetParam()));
  const std::string printed =
      Succeed(Format("tail -c 3072 tiny_cnn/test_data_set_0/input_0.npy | {} out/tiny_cnn.weights",
                     BuildProgram(GetParam(), "examples/classify.c", "out/libtiny_cnn.a")));
  ExpectClose(TensorData::Of(DType::kF32, {}, Words<float>(printed)).bytes.view,
              Ok(ReadNpy(folder_ / "tiny_cnn/test_data_set_0/output_0.npy")));
}

TEST_P(TargetTest, MemoryGrowsOnlyWhenARunNeedsMore) {
  if (!CanRun()) GTEST_SKIP() << "this machine lacks the instructions of " << GetParam();
  WriteModel(ModelOf(R"(net (float[n, 64] x) => (float[?, 64] y) {
      [stack] twice = Concat <axis = 0> (x, x)
      once = Softmax(twice)
      y = Softmax(once) })"));
  const auto run = [&](std::string_view flags, std::string_view sizes) {
    Compile(Format("--target {} {}", GetParam(), flags));
    return Succeed(Format("{} {}",
                          BuildProgram(GetParam(), "tests/end_to_end/changing_shapes.c",
                                       "out/libnet.a -Wl,--wrap=mmap"),
                          sizes));
  };
  EXPECT_THAT(run("", "100 100 3 0 17179869184 4000 100"),
              testing::MatchesRegex("200 rows, 51200 bytes, sum 200, grew\n"
                                    "200 rows, 51200 bytes, sum 200, kept\n"
                                    "6 rows, 1536 bytes, sum 6, kept\n"
                                    "0 rows, 0 bytes, sum 0, kept\n"
                                    "status 6: a shape does not fit in stack: [^\n]*\n"
                                    "8000 rows, 2048000 bytes, sum 8000, grew\n"
                                    "200 rows, 51200 bytes, sum 200, kept\n"));
  EXPECT_EQ(run("--dim n=100", "100 3"),
            "200 rows, 51200 bytes, sum 200, kept\n"
            "status 1: input 0 'x' has shape [3, 64], expected [100, 64]\n");
}

// Written here apart from the linker's own list, so that a new import is a decision made twice.
TEST_P(TargetTest, ImportsOnlyWhatIsAllowedAndExportsOnlyItsInterface) {
  const std::vector<std::string> allowed = Words<std::string>(R"(
      __errno_location __sched_cpucount sched_getaffinity clock_gettime sigfillset syscall
      getauxval getpid read sigdelset strcmp strncmp
      open close lseek pread mmap munmap madvise pthread_create pthread_join pthread_sigmask
      bcmp memcmp memcpy memmove memset strlen snprintf vsnprintf fmaf nearbyintf roundevenf)");
  for (const Case& network : {Cnn(), Transformer()}) {
    CompileAs("net", network, GetParam());
    std::set<std::string> archive_imports = Symbols("--undefined-only out/libnet.a");
    for (const std::string& own : Symbols("--defined-only --extern-only out/libnet.a"))
      archive_imports.erase(own);
    for (const auto& imports : {archive_imports, Symbols("-D --undefined-only out/libnet.so")}) {
      EXPECT_THAT(imports, testing::Contains("mmap"));
      EXPECT_THAT(imports, testing::Each(testing::AnyOfArray(allowed)));
    }
    EXPECT_THAT(
        Symbols("-D --defined-only out/libnet.so"),
        testing::ElementsAre(
            "net_cancel", "net_copy_state", "net_create_context", "net_create_pool",
            "net_describe_outputs", "net_destroy_context", "net_destroy_pool", "net_input",
            "net_load", "net_load_from_memory", "net_output", "net_reset_state", "net_run",
            "net_run_in_context", "net_set_profiler", "net_set_progress_handler", "net_set_seed",
            "net_set_stream", "net_state_length", "net_truncate_state", "net_unload"));
  }
}

}  // namespace
}  // namespace granary
