// Weights inside the libraries, and in a caller's memory.

#include "tests/support/fixture.h"

namespace granary {
namespace {

using testing::HasSubstr;

class Embed : public EndToEndTest {
 protected:
  Embed() {
    // The example, but with its weights from the place that its argument names.
    Succeed(R"(cp "$SOURCE/examples/tiny_cnn/model.onnxtxt" tiny_cnn.onnxtxt
      tail -c 3072 "$SOURCE/examples/tiny_cnn/test_data_set_0/input_0.npy" >image
      cp "$SOURCE/examples/classify.c" file.c
      sed 's/tiny_cnn_load(argv.1./tiny_cnn_load(NULL/' file.c >embedded.c
      sed 's/tiny_cnn_load(argv.1./tiny_cnn_load_from_memory(bytes, fread(bytes, 1, 1 << 20, fopen(argv[1], "rb"))/
           s/^enum/static _Alignas(64) char bytes[1 << 20]; &/' file.c >memory.c
      granary compile tiny_cnn.onnxtxt -o plain
      granary compile tiny_cnn.onnxtxt -o whole --embed-weights)");
  }

  static std::string Program(std::string_view source, std::string_view library) {
    return Format(
        R"("$TOOLCHAIN/bin/x86_64-conda-linux-gnu-gcc" -Wl,--fatal-warnings -Iplain {} {} -lm -pthread -o main
      LD_LIBRARY_PATH=whole ./main plain/tiny_cnn.weights <image)",
        source, library);
  }
};

TEST_F(Embed, EveryWayToLoadGivesTheSameOutput) {
  const std::string expected = Succeed(Program("file.c", "plain/libtiny_cnn.a"));
  EXPECT_EQ(Succeed(Program("memory.c", "plain/libtiny_cnn.a")), expected);
  Succeed("cmp plain/tiny_cnn.weights whole/tiny_cnn.weights; rm whole/*.weights");
  EXPECT_EQ(Succeed(Program("embedded.c", "whole/libtiny_cnn.a")), expected);
  EXPECT_EQ(Succeed(Program("embedded.c", "whole/libtiny_cnn.so")), expected);
  Succeed(R"("$TOOLCHAIN/bin/x86_64-conda-linux-gnu-strip" whole/libtiny_cnn.so)");
  EXPECT_EQ(Succeed(Program("embedded.c", "whole/libtiny_cnn.so")), expected);
}

TEST_F(Embed, WeightsThatAreAbsentOrCutShortAreAnError) {
  EXPECT_THAT(Shell(Program("embedded.c", "plain/libtiny_cnn.a")).err,
              HasSubstr("none are embedded"));
  Succeed("truncate -s -1 plain/tiny_cnn.weights");
  EXPECT_THAT(Shell(Program("memory.c", "plain/libtiny_cnn.a")).err,
              HasSubstr("in memory: is truncated"));
}

TEST_F(Embed, RetrainingRunsNoTaskAndABatchWritesTheSame) {
  Succeed(R"(sed -i 's/head_bias = {[-0-9.]*/head_bias = {7.5/' tiny_cnn.onnxtxt
    granary compile tiny_cnn.onnxtxt -o retrained --embed-weights --jobs 0
    granary batch . -o many --embed-weights)");
  EXPECT_THAT(Differences(FilesIn("whole"), FilesIn("retrained")),
              testing::ElementsAre("libtiny_cnn.a", "libtiny_cnn.so", "tiny_cnn.weights"));
  EXPECT_EQ(FilesIn("many/tiny_cnn"), FilesIn("retrained"));
}

TEST_F(Embed, WorksOnArm) {
  const std::string output =
      Succeed(R"(granary compile tiny_cnn.onnxtxt -o arm --embed-weights --target aarch64 >summary
    root="$TOOLCHAIN/aarch64-conda-linux-gnu/sysroot"
    for library in arm/libtiny_cnn.{a,so}; do
      "$TOOLCHAIN/bin/clang-22" --no-default-config --target=aarch64-unknown-linux-gnu -no-pie --sysroot="$root" -fuse-ld=lld -nostdlib \
        -Iarm embedded.c "$root"/usr/lib/crt{1,i,n}.o $library -lc -lm -lpthread -o main
      LD_LIBRARY_PATH=arm "$QEMU_AARCH64" -L "$root" ./main unused <image | cut -c1-5 >arm.txt
      )" + Program("file.c", "plain/libtiny_cnn.a") +
              " | cut -c1-5 | cmp - arm.txt; echo same; done");
  EXPECT_EQ(output, "same\nsame\n");
}

}  // namespace
}  // namespace granary
