#include "tests/rules/monorepo.h"

namespace granary {
namespace {

using testing::HasSubstr;

// Adds the repository @zoo, with a model that triples a number and has a name that is awkward in C.
class Runfiles : public Monorepo {
 protected:
  Runfiles() {
    Succeed(R"(mkdir -p zoo/nets repo/use && touch zoo/WORKSPACE
      echo 'local_repository(name = "zoo", path = "../zoo")' >>repo/WORKSPACE
      echo '<opset_import: ["" : 18]> net (float[1] x) => (y) <float[1] w = {3}> { y = Mul(x, w) }' \
        >zoo/nets/net.onnxtxt
      cat >zoo/nets/BUILD <<END
load("@rules_granary//:defs.bzl", "granary_library")
granary_library(name = "a/3d--n%s", model = "net.onnxtxt", visibility = ["//visibility:public"])
END)");
  }
};

TEST_F(Runfiles, CAndCppProgramsFindTheirWeights) {
  Succeed(R"(cd repo/use
    tee main.c >main.cc <<END
#include "nets/a/3d--n%s.runfiles.h"
#define NET(function) model_3d_n_s_##function
int main(void) {
  float x = 2, y = 0;
  GranaryTensor input = NET(input)(0)->tensor, output = NET(output)(0)->tensor;
  GranaryModel* model;
  GranaryContext* context;
  GranaryError error;
  input.data = &x;
  output.data = &y;
  if (getenv("LEAVE") && chdir("/") != 0) return 1;
  if (NET(load_from_runfiles)(&model, &error) || NET(create_context)(model, NULL, &context, &error) ||
      NET(run)(context, &input, 1, &output, 1, &error))
    return puts(error.message), 1;
  return printf("y=%g\n", y) < 0;
}
END
    printf '#!/bin/sh\nexec "$0.runfiles/__main__/use/c"' >wrapper.sh && chmod +x wrapper.sh
    cat >BUILD <<END
NET = "@zoo//nets:a/3d--n%s"
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-O2"]
cc_binary(name = "c", srcs = ["main.c"], copts = STRICT + ["-std=c99"], deps = [NET])
cc_test(name = "cpp", srcs = ["main.cc"], copts = STRICT + ["-std=c++11"], deps = [NET])
sh_binary(name = "wrapper", srcs = ["wrapper.sh"], data = [":c"])
END)");
  EXPECT_THAT(Bazel("run //use:wrapper"), HasSubstr("y=6"));
  EXPECT_EQ(Run("cd repo/bazel-bin/use/wrapper.runfiles/__main__; use/c"), "y=6\n");
  EXPECT_THAT(Bazel("run //use:c"), HasSubstr("y=6"));
  EXPECT_THAT(Bazel("test //use:cpp --test_output=all"), HasSubstr("y=6"));
  EXPECT_EQ(Run("LEAVE=1 repo/bazel-bin/use/c; ln -s repo/bazel-bin/use/cpp link; ./link"),
            "y=6\ny=6\n");

  EXPECT_EQ(Run("mkdir old; cp -RL repo/bazel-bin/use/c{,.runfiles} old; old/c"), "y=6\n");
  EXPECT_THAT(AsUser("cp old/c alone; ./alone").out,
              HasSubstr("zoo/nets/a/3d--n%s.weights is neither in this program's .runfiles"));

  Succeed("sed -i 's/{3}/{4}/' zoo/nets/net.onnxtxt");
  Bazel("build //use:c --nobuild_runfile_links");
  Succeed("rm -rf repo/bazel-bin/use/c.runfiles");
  EXPECT_EQ(Run("export RUNFILES_DIR=$PWD/old/c.runfiles; ./alone; repo/bazel-bin/use/c"),
            "y=6\ny=8\n");
  EXPECT_EQ(Run("RUNFILES_MANIFEST_FILE=$PWD/repo/bazel-bin/use/c.runfiles_manifest ./alone"),
            "y=8\n");
}

TEST_F(Runfiles, APythonProgramCallsModelsWithTheirOwnExternsAndState) {
  Succeed(R"(cd repo/use
    echo '<opset_import: ["" : 18]> net (float[1] x) => (y) { y = Relu(x) }' >relu.onnxtxt
    sed 's/< 0 ? 0/< 0 ? 7/' ../models/rectify.c >seven.c
    sed 's/< 0 ? 0/< 0 ? 9/' ../models/rectify.c >nine.c
    "$TOOLCHAIN/bin/x86_64-conda-linux-gnu-gcc" -shared -fPIC -I../granary/share/granary/rules \
      nine.c -o libnine.so
    echo '<opset_import: ["" : 18]> net (float[n, 1] x, float[p, 1] past) => (y, present) {
      present = Concat<axis=0>(past, x)  sum = ReduceSum(present)  y = Add(x, sum) }' >sum.onnxtxt
    cat >main.py <<END
import os
import numpy as np
import granary_runtime
from use import nine_py, seven_py, sum_py, triple, undefined_py

os.chdir("/")
models = [module.load(threads=1) for module in (triple, seven_py, nine_py)]
print([model(np.float32([-2]))[0].item() for model in models])
context = sum_py.load().context()
print([context(np.float32([[1], [2]]))[0].item() for _ in range(2)], context.length)
try:
    undefined_py.load()
except granary_runtime.Error as error:
    print(error)
END
    cat >BUILD <<END
load("@rules_granary//:defs.bzl", "granary_library")
load("@rules_granary//:python.bzl", "granary_py_library")

cc_library(name = "seven_c", srcs = ["seven.c"], deps = ["@rules_granary//:types"])
cc_import(name = "nine_c", shared_library = "libnine.so")
[
    [
        granary_library(name = name, model = "relu.onnxtxt", externs = {"Relu": "rectify"}, deps = deps),
        granary_py_library(name = name + "_py", model = name),
    ]
    for name, deps in [("seven", [":seven_c"]), ("nine", [":nine_c"]), ("undefined", [])]
]
granary_py_library(name = "triple", model = "@zoo//nets:a/3d--n%s")
granary_library(name = "sum", model = "sum.onnxtxt", state = {"past*": "present*"}, last_position = ["y"])
granary_py_library(name = "sum_py", model = "sum")
py_binary(name = "main", srcs = ["main.py"],
          deps = ["nine_py", "seven_py", "sum_py", "triple", "undefined_py"])
END)");
  const auto is_right = testing::AllOf(HasSubstr("[-6.0, 7.0, 9.0]"), HasSubstr("[5.0, 8.0] 4"),
                                       HasSubstr("undefined symbol: rectify"));
  EXPECT_THAT(Bazel("run //use:main"), is_right);
  EXPECT_THAT(Run("repo/bazel-bin/use/main"), is_right);

  Succeed("sed -i 's/{3}/{4}/' zoo/nets/net.onnxtxt");
  Bazel("build //use:main");
  EXPECT_THAT(Run("repo/bazel-bin/use/main"), HasSubstr("[-8.0, 7.0, 9.0]"));

  Succeed(R"(echo 'granary_py_library(name = "a-b", model = "nine")' >>repo/use/BUILD)");
  EXPECT_THAT(Try("build //use:main").out, HasSubstr("cannot import a module named \"a-b\""));
}

}  // namespace
}  // namespace granary
