// What the runtime asks of the driver, and what it makes of the answers. The fake one aborts the
// process at a misuse or a leak, which no test here would take for an exit status of 0 or 1.

#include "tests/cuda/fixture.h"
#include "tests/support/models.h"
#include "tests/support/random_graph.h"
#include "tools/model_io/compare.h"

namespace granary {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Driver : public CudaTest {
 protected:
  void Prepare(std::string_view graph, const std::vector<int64_t>& shape) {
    WriteModel(ModelOf(graph));
    Compile(kSm80);
    std::mt19937 random(1);
    WriteInputs({RandomFloats(shape, random)});
  }

  void PrepareTwoKernels() {
    Prepare("net (float[4, 8] x, float[8, 8] w_) => (y) { a = MatMul(x, w_) y = Softmax(a) }",
            {4, 8});
  }

  std::string Failure(std::string_view settings) const {
    const Ended ended = Run(settings);
    EXPECT_EQ(ended.status, 1) << settings << ": " << ended.err;
    return ended.err;
  }

  // Each must end as an error that gives the cause, or be worked around.
  void FailEachCall() const {
    ASSERT_EQ(Run("", "--repeat 1").status, 0);
    const TensorData expected = Output();
    for (size_t number = 0; const std::string& call : Calls()) {
      SCOPED_TRACE(Format("call {}, {}", ++number, call));
      const Ended ended = Run(Format("FAKE_CUDA_FAIL={}", number), "--repeat 1");
      if (ended.status == 0) {
        EXPECT_THAT(call, testing::MatchesRegex(".*(Graph|Launch|Memcpy).*"));
        Ok(Compare(Output(), expected, 0));
      } else {
        EXPECT_EQ(ended.status, 1);
        EXPECT_THAT(ended.err, HasSubstr("injected failure"));
      }
    }
  }
};

TEST_F(Driver, AMachineThatCannotRunTheModelSaysWhy) {
  PrepareTwoKernels();
  // The loader stops at a broken file, so this holds even where a real driver is installed.
  Succeed("touch libcuda.so.1");
  EXPECT_THAT(Failure("LD_LIBRARY_PATH=."), HasSubstr("the model needs the NVIDIA driver: "));
  Succeed(R"("$TOOLCHAIN/bin/x86_64-conda-linux-gnu-gcc" -shared -xc /dev/null -o libcuda.so.1)");
  EXPECT_THAT(Failure("LD_LIBRARY_PATH=."), HasSubstr("the NVIDIA driver is too old: it lacks"));
  EXPECT_THAT(Failure("FAKE_CUDA_CAPABILITY=0"), HasSubstr("needs a GPU: no CUDA-capable device"));
  EXPECT_THAT(Failure("FAKE_CUDA_CAPABILITY=75"),
              HasSubstr("compiled for sm_80, and GPU 0 is the older sm_75"));
  EXPECT_THAT(Failure("FAKE_CUDA_MEMORY=100"),
              AllOf(HasSubstr("on the GPU for the weights"), HasSubstr("out of memory")));
}

TEST_F(Driver, MemoryMayRunOutInARun) {
  Prepare("net (float[n] x) => (y) { y = Neg(x) }", {100'000});
  EXPECT_THAT(Failure("FAKE_CUDA_MEMORY=500000"), HasSubstr("out of memory"));
}

TEST_F(Driver, GetsTheCubinOnItsOwnGenerationAndPtxOnLaterOnes) {
  PrepareTwoKernels();
  for (const auto& [capability, cubins] : {std::pair{80, 2}, {89, 2}, {90, 0}}) {
    EXPECT_EQ(Run(Format("FAKE_CUDA_CAPABILITY={}", capability)).err, "");
    EXPECT_EQ(CountCalls("cuModuleLoadData cubin"), cubins) << capability;
    EXPECT_EQ(CountCalls("cuModuleLoadData ptx"), 2 - cubins) << capability;
  }
}

TEST_F(Driver, AStaticModelIsOneGraphAndAllocatesOnce) {
  PrepareTwoKernels();
  EXPECT_EQ(Run("", "--repeat 9").err, "");
  EXPECT_EQ(CountCalls("cuLaunchKernel"), 2);
  EXPECT_EQ(CountCalls("cuGraphInstantiateWithFlags"), 1);
  EXPECT_GE(CountCalls("cuGraphLaunch"), 9);
  EXPECT_EQ(CountCalls("cuGraphExecKernelNodeSetParams"), 0);
  EXPECT_EQ(CountCalls("cuMemAlloc_v2"), 2);
  EXPECT_EQ(CountCalls("cuMemcpyAsync"), 3 + (2 * CountCalls("cuGraphLaunch")));
}

TEST_F(Driver, AnyCallOfAStaticModelMayFail) {
  PrepareTwoKernels();
  FailEachCall();
}

TEST_F(Driver, AnyCallOfADynamicModelMayFail) {
  Prepare(R"(net (float[n, 2, 2] x) => (y) <int64 trips = {3}> {
    volumes = Det(x)
    y = Loop <body = body (int64 i, bool go) => (bool on, float[n] row) {
      on = Identity(go)
      factor = Cast <to = 1> (i)
      scaled = Mul(volumes, factor)
      row = Softmax(scaled)
    }> (trips, "")
  })",
          {1200, 2, 2});
  FailEachCall();
}

TEST_F(Driver, DeviceTensorsAreUsedOnTheCallersStream) {
  WriteModel(ModelOf("net (float[4] x) => (y) { a = Softmax(x) b = Softmax(a) y = Add(b, x) }"));
  Compile(kSm80);
  Succeed(R"("$TOOLCHAIN/bin/x86_64-conda-linux-gnu-gcc" -Iout -I"$SOURCE/tests/cuda/include" \
    "$SOURCE/tests/cuda/device_tensors.c" out/libnet.a "$SOURCE/tests/cuda/libcuda.so.1" \
    -Wl,--allow-shlib-undefined -lm -pthread -ldl -o main)");
  const Ended ended = OnGpu("./main");
  EXPECT_EQ(ended.err, "");
  EXPECT_THAT(ended.out, testing::StartsWith("1.25 2.25 3.25 4.25 5.25 6.25 status 1: "));
  EXPECT_THAT(ended.out, HasSubstr("'x'"));
  EXPECT_EQ(CountCalls("cuGraphInstantiateWithFlags"), 1);
}

}  // namespace
}  // namespace granary
