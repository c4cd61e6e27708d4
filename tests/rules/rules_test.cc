#include "tests/rules/monorepo.h"

namespace granary {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Example : public Monorepo {
 protected:
  void ExpectExampleWorks() const {
    EXPECT_THAT(Bazel("test //models:flowers_test //models:custom_flowers_test //app:all"),
                HasSubstr("3 tests pass"));
    const std::string scores = Run("cd tmp; ../repo/bazel-bin/app/classify");
    EXPECT_THAT(scores, AllOf(HasSubstr("flowers: "), HasSubstr("fish: ")));
    EXPECT_THAT(Bazel("run //app:classify"), testing::EndsWith(scores));
    EXPECT_THAT(Run("cd tmp; ../repo/bazel-bin/app/classify_test"), HasSubstr("Ran 1 test"));
  }
};

TEST_F(Example, WithAWorkspaceAndAPrefixModelsShareKernels) {
  Bazel("build //models:flowers");
  const int64_t one_model = Kernels("compiled_locally");
  EXPECT_GT(one_model, 2);
  Bazel("build //models:birds");
  EXPECT_EQ(Kernels("compiled_locally"), one_model + 1) << "only the head";
  ExpectExampleWorks();
  const int64_t all_models = Kernels("compiled_locally");

  const std::string before = Bazel("run //app:classify");
  Succeed("sed -i 's/head_bias = {[-0-9.]*/head_bias = {7.5/' repo/models/flowers.onnxtxt");
  const std::string retrained = Bazel("run //app:classify --subcommands");
  EXPECT_THAT(retrained, AllOf(HasSubstr("Compiling the model"), Not(HasSubstr("Linking"))));
  EXPECT_NE(retrained.substr(retrained.rfind("flowers: ")),
            before.substr(before.rfind("flowers: ")));
  EXPECT_THAT(Try("test //models:flowers_test").out, HasSubstr("FAILED"));

  const std::string all = "build //models:flowers //models:birds //models:fish";
  const auto outputs = [&] {
    return Succeed("cd repo/bazel-bin/models; sha256sum lib* *.{h,json,weights}");
  };
  const int64_t hits = Kernels("local_hits");
  Bazel("clean");
  EXPECT_THAT(Bazel(all), HasSubstr("3 worker"));
  EXPECT_EQ(Kernels("local_hits"), hits + 3 * one_model);
  EXPECT_EQ(Kernels("compiled_locally"), all_models);

  const std::string from_worker = outputs();
  const int64_t logged = Kernels("unique");
  Bazel("clean");
  EXPECT_THAT(Bazel(all + " --strategy=GranaryCompile=sandboxed"), HasSubstr("-sandbox"));
  EXPECT_EQ(outputs(), from_worker);
  EXPECT_EQ(Kernels("unique"), logged) << "a sandboxed build uses no store";
}

TEST_F(Monorepo, OneTargetTunesEveryModelBelowIt) {
  Succeed(R"(mkdir repo/tuned && cd repo/tuned && cp ../models/flowers.onnxtxt . && cat >BUILD <<END
load("@rules_granary//:defs.bzl", "granary_library", "granary_tuning")
granary_library(name = "net", model = "flowers.onnxtxt", dims = {"batch": "1"},
                target = "x86-64-v2", records = "it's.txt")
filegroup(name = "app", data = [":net"])
granary_tuning(name = "tune", deps = [":app"], records = "it's.txt")
END
    touch "it's.txt")");
  EXPECT_THAT(Bazel("run //tuned:tune -- --trials 1"), HasSubstr(" 0 already recorded"));
  EXPECT_THAT(Succeed("cat repo/tuned/it*"), HasSubstr(" x86-64-v2 "));
  EXPECT_THAT(Bazel("run //tuned:tune -- --prune"), HasSubstr("after 0 were pruned"));
  EXPECT_THAT(Bazel("build //tuned:net"), testing::Not(HasSubstr("warning")));
}

TEST_F(Monorepo, RecordsAndExternalDataAreInputsOfTheModel) {
  Succeed(R"(cd repo/models
    ../granary/bin/granary tune flowers.onnxtxt --dim batch=1 --target x86-64-v2 --no-cache \
      --records tuning.txt --trials 1 2>&1
    echo 'granary_library(name = "tuned", model = "flowers.onnxtxt", dims = {"batch": 1},
                          target = "x86-64-v2", records = "tuning.txt")' >>BUILD*
    sed -i -E '2,$s/ [^ ]+ "/ gone.rows=1 "/' tuning.txt)");
  EXPECT_THAT(Bazel("build //models:tuned"), HasSubstr("there is no gone.rows to choose"));
  Succeed("sed -i '2s/^/x/' repo/models/tuning.txt");
  EXPECT_THAT(Try("build //models:tuned").out, HasSubstr("tuning.txt: line 2: "));

  Succeed(
      R"(mkdir repo/split && cd repo/split && printf trained! >../elsewhere && ln -s ../elsewhere w.bin
    echo '<opset_import: ["" : 18]> net (float[2] x) => (y)
          <float[2] w = ["location": "w.bin"]> { y = Mul(x, w) }' >net.onnxtxt
    echo 'load("@rules_granary//:defs.bzl", "granary_library")' >BUILD
    echo 'granary_library(name = "undeclared", model = "net.onnxtxt")' >>BUILD
    echo 'granary_library(name = "net", model = "net.onnxtxt", data = ["w.bin"])' >>BUILD)");
  for (const std::string_view strategy : {"worker", "sandboxed", "local"}) {
    const std::string weights = Format("{:-<8.8}", strategy);
    Succeed(Format("printf %s {} >repo/elsewhere", weights));
    EXPECT_THAT(
        Try(Format("build //split:all --keep_going --strategy=GranaryCompile={}", strategy)).out,
        HasSubstr(
            "split/w.bin is not an input of this Bazel action; add it to the target's `data`"));
    EXPECT_THAT(Succeed("cat repo/bazel-bin/split/net.weights"), HasSubstr(weights));
  }
}

TEST_F(Monorepo, ExternsAndGpuModelsLinkIntoPrograms) {
  Succeed(R"(mkdir repo/gpu && cd repo/gpu && ln -s "$PTXAS" ptxas
    cp ../models/flowers.onnxtxt ../models/flowers_data/* .
    "$TOOLCHAIN/bin/x86_64-conda-linux-gnu-gcc" -shared -fPIC -I../granary/share/granary/rules \
      ../models/rectify.c -o librectify.so
    cat >load.c <<END
#include <stdio.h>
#include "gpu/net.runfiles.h"
int main(void) {
  GranaryModel* model;
  GranaryError error;
  if (net_load_from_runfiles(&model, &error) != GRANARY_UNSUPPORTED_GPU) return 1;
  return printf("refused: %s", error.message) < 0;
}
END
    flowers='model = "flowers.onnxtxt", dims = {"batch": 1}, externs = {"Relu": "rectify"}'
    cat >BUILD <<END
load("@rules_granary//:defs.bzl", "granary_library", "granary_test")

granary_library(name = "net", $flowers, deps = ["//models:rectify"],
                target = "cuda:sm_80", ptxas = "ptxas", precision = "tf32")
cc_binary(name = "load", srcs = ["load.c"], deps = [":net"])
granary_library(name = "no_ptxas", $flowers, target = "cuda:sm_90")

cc_import(name = "rectify", shared_library = "librectify.so")
granary_library(name = "prebuilt", $flowers, deps = [":rectify"])
granary_test(name = "prebuilt_test", model = ":prebuilt", data = glob(["*.npy"]))
granary_library(name = "no_deps", $flowers)
granary_test(name = "no_deps_test", model = ":no_deps", data = glob(["*.npy"]))
END)");
  EXPECT_THAT(
      Try("test //gpu:all --keep_going --test_output=errors").out,
      AllOf(HasSubstr("the target cuda:sm_90 needs ptxas"), ContainsRegex("prebuilt_test +PASSED"),
            ContainsRegex("no_deps_test +FAILED"), HasSubstr("undefined symbol: rectify")));
  EXPECT_THAT(Succeed("cat repo/bazel-bin/gpu/net.h"), HasSubstr("compiled for cuda:sm_80"));
  EXPECT_THAT(Succeed("cat repo/bazel-bin/gpu/net.h-0.params"), HasSubstr("--precision=tf32"));

  // It hides any GPU that this machine has.
  EXPECT_THAT(Succeed("CUDA_VISIBLE_DEVICES= repo/bazel-bin/gpu/load"), HasSubstr("refused: "));
}

TEST_F(Example, WithBzlmodAndAnArchiveTargetsFollowThePlatform) {
  exports_ = "export BZLMOD=1";
  Succeed(
      R"(sed -i "s|prefix = \"granary\"|urls = [\"file://$SOURCE/tools/granary.tar\"]|" repo/MODULE.bazel
    rm -r installed/bin)");
  ExpectExampleWorks();

  const auto manifest_with = [&](std::string_view flags) {
    Bazel(Format("build //models:birds --output_groups=manifest {}", flags));
    return Succeed("cat repo/bazel-bin/models/birds.json");
  };
  EXPECT_THAT(manifest_with(""), HasSubstr(R"("target": "x86-64-v3")"));
  EXPECT_THAT(manifest_with("--@rules_granary//:x86_level=x86-64-v2"), HasSubstr("x86-64-v2"));
  EXPECT_THAT(manifest_with("--@rules_granary//:x86_level=x86-64"),
              HasSubstr(R"("target": "x86-64")"));
  EXPECT_THAT(manifest_with("--platforms=//:arm_server"), HasSubstr("aarch64"));
  EXPECT_THAT(Try("build //models:birds --@rules_granary//:x86_level=native").out,
              HasSubstr("must be one of x86-64, x86-64-v2"));

  Succeed("sed -i 's/Relu/Rectify/' repo/models/birds.onnxtxt");
  const Ended failed =
      Try("build //models:birds //models:flowers --keep_going --worker_verbose "
          "--worker_max_instances=4");
  EXPECT_NE(failed.status, 0);
  EXPECT_THAT(failed.out, AllOf(HasSubstr("granary: error:"), HasSubstr("Rectify")));
  Succeed("sed -i 's/Rectify/Tanh/' repo/models/birds.onnxtxt");
  EXPECT_THAT(Bazel("build //models:birds --worker_verbose --worker_max_instances=4"),
              AllOf(HasSubstr("1 worker"), Not(HasSubstr("Created new"))));
}

}  // namespace
}  // namespace granary
