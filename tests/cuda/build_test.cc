// ptxas as a part of the compiler: in keys, and on executors.

#include "tests/cuda/fixture.h"

namespace granary {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class CudaBuild : public CudaTest {
 protected:
  // A program that works as ptxas does, but has another digest.
  void WriteOtherPtxas() const {
    Succeed(R"(printf '#!/bin/sh\nexec %s "$@"\n' "$PTXAS" >other; chmod +x other)");
  }
};

TEST_F(CudaBuild, CompilesEachKernelOnceForEachArchitectureAndPtxas) {
  const Build cold = Compile(kSm80);
  EXPECT_EQ(cold.compiled, cold.unique);
  const Build warm = Compile(kSm80);
  EXPECT_EQ(warm.compiled, 0);
  EXPECT_THAT(Differences(cold.files, warm.files), IsEmpty());

  EXPECT_THAT(Succeed(R"(mkdir bin; cp "$PTXAS" bin
    PATH="$PWD/bin:$PATH" granary compile net.onnx -o out --target cuda:sm_80)"),
              HasSubstr(" 0 compiled"));
  EXPECT_EQ(Compile(R"(--target cuda:sm_90 --ptxas "$PTXAS")").compiled, cold.unique);
  WriteOtherPtxas();
  EXPECT_EQ(Compile("--target cuda:sm_80 --ptxas ./other").compiled, cold.unique);
}

TEST_F(CudaBuild, AnotherPtxasRebuildsOnlyABatchsModelsForAGpu) {
  const std::string batch =
      "granary batch in -o many --target cuda:sm_80 --target x86-64-v2 --ptxas ";
  Succeed("mkdir in; cp net.onnx in; " + batch + R"("$PTXAS"; test -e many/cuda-sm_80/net/net.h)");
  EXPECT_THAT(Succeed(batch + R"("$PTXAS")"), HasSubstr("(2 unchanged)"));
  WriteOtherPtxas();
  EXPECT_THAT(Succeed(batch + "./other"), HasSubstr("(1 unchanged)"));
}

// With both of its loops unrolled, this convolution takes 126 registers.
TEST_F(CudaBuild, PtxasUnrollsOnlyTheInnermostLoopOfANest) {
  WriteModel(R"(<ir_version: 8, opset_import: ["" : 17]>
    net (float[1, n, 22] rows, float[5, 22, 4] w) => (z) {
      x = Transpose<perm = [0, 2, 1]>(rows)
      y = Conv<pads = [3, 3]>(x, w)
      z = Transpose<perm = [0, 2, 1]>(y)
    })");
  EXPECT_THAT(Compile("--target cuda:sm_90").files.at("net.json"),
              AllOf(ContainsRegex(R"("registers": *[0-9]{2},)"),
                    Not(ContainsRegex(R"("registers": *[0-9]{3})"))));
}

TEST_F(CudaBuild, OnlyAGpuTargetNeedsPtxas) {
  const std::string compile = R"(PATH="$SOURCE/tools/bin" granary compile net.onnx -o out)";
  Succeed(compile);
  const Ended ended = Shell(compile + " --target cuda:sm_80");
  EXPECT_EQ(ended.status, 1);
  EXPECT_THAT(ended.err, AllOf(HasSubstr("needs ptxas"), HasSubstr("CUDA Toolkit")));
  EXPECT_THAT(ErrorWith("--target cuda:sm_80 --ptxas nowhere"), HasSubstr("--ptxas nowhere: "));
}

TEST_F(CudaBuild, APtxasThatChangesDuringABuildGivesNoResult) {
  Succeed(R"(printf '#!/bin/sh\necho >>changing; exec %s "$@"\n' "$PTXAS" >changing
             chmod +x changing)");
  EXPECT_THAT(ErrorWith("--target cuda:sm_80 --ptxas ./changing --jobs 1"),
              HasSubstr("changing is of another build"));
}

TEST_F(CudaBuild, AFailureOfPtxasIsPassedOn) {
  Succeed(R"(printf '#!/bin/sh\necho "ptxas fatal   : too old" >&2; exit 1' >old; chmod +x old)");
  EXPECT_THAT(ErrorWith("--target cuda:sm_80 --ptxas ./old"), HasSubstr("too old"));
}

TEST_F(CudaBuild, AServerWithTheSamePtxasGivesTheSameBytes) {
  const Build local = Compile(kSm80);
  const ServerProcess server = Serve(R"(--ptxas "$PTXAS")");
  const FarmBuild remote = BuildWith(Format("{} --jobs 0 --remote-executor {}", kSm80, server.url));
  EXPECT_EQ(remote.compiled_remotely, local.unique);
  EXPECT_THAT(Differences(local.files, FilesIn("out")), IsEmpty());
  EXPECT_TRUE(BuildWith("--jobs 0 --remote-executor " + server.url).is_as_local);
}

TEST_F(CudaBuild, AServerWithAnotherPtxasLeavesTheWorkToTheClient) {
  const Build local = Compile(kSm80);
  WriteOtherPtxas();
  const ServerProcess server = Serve("--ptxas ./other");
  const std::string flags = Format("{} --remote-executor {}", kSm80, server.url);
  EXPECT_THAT(ErrorWith(flags + " --jobs 0"), HasSubstr("and the client has ptxas"));
  const FarmBuild build = BuildWith(flags);
  EXPECT_EQ(build.compiled_locally, local.unique);
  EXPECT_THAT(Differences(local.files, FilesIn("out")), IsEmpty());
}

}  // namespace
}  // namespace granary
