// The PTX of whole models, simulated, against the same models compiled for the CPU.

#include "tests/cuda/fixture.h"
#include "tests/support/models.h"
#include "tests/support/random_graph.h"
#include "tests/support/tensors.h"
#include "tools/model_io/compare.h"

namespace granary {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using Shapes = std::vector<std::vector<int64_t>>;

class Results : public CudaTest {
 protected:
  // Each element of `runs` has the shapes of one run's inputs. Returns the largest error.
  double ExpectAsOnCpu(const std::vector<Shapes>& runs, double tolerance = 1e-5,
                       std::string_view flags = "") {
    Succeed("granary compile net.onnx -o cpu");
    Compile(Format("{} {}", kSm80, flags));
    double worst = 0;
    for (const Shapes& shapes : runs) {
      std::vector<TensorData> inputs;
      for (const auto& shape : shapes) inputs.push_back(RandomFloats(shape, random_));
      WriteInputs(inputs);
      Succeed("granary run cpu --inputs in --outputs got");
      const TensorData expected = Output();
      const Ended ended = Run();
      EXPECT_EQ(ended.status, 0) << ended.err;
      worst = std::max(worst, Ok(Compare(Output(), expected, tolerance)));
    }
    return worst;
  }

  std::string Inspect(std::string_view stage, std::string_view flags = "") const {
    return Succeed(Format("granary inspect net.onnx --stage {} {} {}", stage, kSm80, flags));
  }

  std::mt19937 random_{1};
};

TEST_F(Results, OfAConvolutionalNetwork) { ExpectAsOnCpu({{{1, 3, 18, 18}}}); }

TEST_F(Results, OfATransformerLayer) {
  WriteModel(TransformerLayer());
  ExpectAsOnCpu({{{1, 11, 24}}});
}

TEST_F(Results, AreRoundedToTf32OnlyOnRequest) {
  WriteModel(ModelOf("net (float[35, 72] x, float[72, 40] w_) => (y) { y = MatMul(x, w_) }"));
  EXPECT_THAT(Inspect("asm"), Not(HasSubstr("mma.sync")));
  ExpectAsOnCpu({{{35, 72}}}, 1e-6);
  EXPECT_THAT(Inspect("asm", "--precision tf32"), HasSubstr("mma.sync"));
  EXPECT_GT(ExpectAsOnCpu({{{35, 72}}}, 0x1p-10, "--precision tf32"), 1e-5);
}

TEST_F(Results, OfTensorCoresComeFromAWholeWarp) {
  WriteModel(ModelOf("net (float[35, 72] x, float[72, 40] w_) => (y) { y = MatMul(x, w_) }"));
  EXPECT_THAT(Inspect("llvm", "--precision tf32"),
              AllOf(testing::ContainsRegex("call [^\n]*nvvm\\.mma[^\n]* #[0-9]"),
                    HasSubstr("= { convergent }")));
}

TEST_F(Results, OfShortFloatsComeFromTensorCores) {
  for (const auto& [type, name] : {std::pair{10, ".f16.f16"}, {16, ".bf16.bf16"}}) {
    WriteModel(ModelOf(Format(R"(net (float[n, 40] a, float[40, 24] b) => (float[n, 24] y) {{
      left = Cast <to = {0}> (a)
      right = Cast <to = {0}> (b)
      product = MatMul(left, right)
      y = Cast <to = 1> (product)
    }})",
                              type)));
    EXPECT_THAT(Inspect("asm"), AllOf(HasSubstr("mma.sync"), HasSubstr(name)));
    ExpectAsOnCpu({{{1, 40}, {40, 24}}, {{133, 40}, {40, 24}}}, type == 10 ? 0x1p-10 : 0x1p-7);
  }
}

TEST_F(Results, OfShortFloatsMayBeComparedInPairs) {
  WriteModel(ModelOf(R"(net (float[64, 16] a, float[16, 16] b) => (float[64, 16] y) {
    left = Cast <to = 10> (a)
    right = Cast <to = 10> (b)
    product = MatMul(left, right)
    positive = Relu(product)
    y = Cast <to = 1> (positive)
  })"));
  ExpectAsOnCpu({{{64, 16}, {16, 16}}}, 0x1p-10);
}

TEST_F(Results, OfAttentionAtAnyLength) {
  WriteModel(R"(<ir_version: 11, opset_import: ["" : 23]>
    net (float[1, 2, m, 32] q, float[1, 2, n, 32] k, float[1, 2, n, 32] v) => (y) {
      y = Attention(q, k, v)
    })");
  const std::vector<Shapes> runs{{{1, 2, 1, 32}, {1, 2, 1, 32}, {1, 2, 1, 32}},
                                 {{1, 2, 37, 32}, {1, 2, 75, 32}, {1, 2, 75, 32}}};
  ExpectAsOnCpu(runs);
  ExpectAsOnCpu(runs, 0x1p-9, "--precision tf32");
}

TEST_F(Results, OfAttentionThatSkipsOrSharesItsKeys) {
  WriteModel(R"(<ir_version: 11, opset_import: ["" : 23]>
    net (float[1, 1, m, 16] q, float[1, 1, n, 16] k, float[1, 1, n, 16] v) => (y) {
      y = Attention<is_causal = 1>(q, k, v)
    })");
  ExpectAsOnCpu({{{1, 1, 100, 16}, {1, 1, 100, 16}, {1, 1, 100, 16}},
                 {{1, 1, 70, 16}, {1, 1, 530, 16}, {1, 1, 530, 16}}});
}

TEST_F(Results, CrossToACpuRegionAndBack) {
  WriteModel(ModelOf(R"(net (float[n, 2, 2] x) => (float[n] y) {
    bent = Tanh(x)
    volumes = Det(bent)
    y = Abs(volumes)
  })"));
  EXPECT_THAT(Inspect("regions"), AllOf(HasSubstr("region 1 on cpu"), HasSubstr("2 on cuda")));
  ExpectAsOnCpu({{{3, 2, 2}}, {{0, 2, 2}}, {{70, 2, 2}}});
}

TEST_F(Results, OfSortsRunningSumsAndScattersStayOnTheDevice) {
  WriteModel(ModelOf(R"(net (float[2, n] x) => (y) <int64 axis = {1}, int64[1] k = {5}> {
    sums = CumSum(x, axis)
    best, at = TopK(sums, k)
    y = ScatterElements<axis = 1, reduction = "add">(x, at, best)
  })"));
  EXPECT_THAT(Inspect("regions"), Not(HasSubstr("on cpu")));
  ExpectAsOnCpu({{{2, 5}}, {{2, 300}}, {{2, 4500}}});
}

TEST_F(Results, OfEachVersionOfAKernel) {
  WriteModel(ModelOf("net (float[n, 256] x, float[256, 8] w_) => (y) { y = MatMul(x, w_) }"));
  ExpectAsOnCpu({{{1, 256}}, {{17, 256}}});
  WriteModel(ModelOf("net (float[m, n] x) => (y) { t = Transpose(x) y = Softmax(t) }"));
  ExpectAsOnCpu({{{37, 45}}, {{1030, 2}}, {{8200, 1}}});
  WriteModel(ModelOf("net (float[m, n] x) => (y) { y = Transpose(x) }"));
  ExpectAsOnCpu({{{77, 45}}}, 0);
  WriteModel(
      ModelOf("net (float[n, 37] x) => (y) <int64[1] axes = {0}> { y = ReduceSum(x, axes) }"));
  ExpectAsOnCpu({{{50, 37}}, {{1100, 37}}});
}

TEST_F(Results, OfBytesComeFromTensorCores) {
  WriteModel(
      ModelOf(R"(net (float[n, 16, 5, 5] x, float[24, 16, 3, 3] w_a, float[600, 9] w_b) => (y)
      <float step = {0.01}, uint8 middle = {120}, int8 zero = {0}, int64[2] rows = {0, -1}> {
    bytes = QuantizeLinear(x, step, middle)
    filter = QuantizeLinear(w_a, step, zero)
    weights = QuantizeLinear(w_b, step, zero)
    sums = ConvInteger<pads = [1, 1, 1, 1]>(bytes, filter, middle)
    low = Cast<to = 2>(sums)
    flat = Reshape(low, rows)
    whole = MatMulInteger(flat, weights, middle)
    y = Cast<to = 1>(whole)
  })"));
  EXPECT_THAT(Inspect("asm"), HasSubstr("mma.sync.aligned.m16n8k32"));
  EXPECT_THAT(Inspect("kernels"), testing::ContainsRegex("panels \\[0, 1"));
  ExpectAsOnCpu({{{1, 16, 5, 5}}, {{3, 16, 5, 5}}}, 0);
}

TEST_F(Results, OfNarrowWeightsThatAreDecodedInTheKernel) {
  WriteModel(ModelOf(R"(net (float[n, 64] x, float[64, 24] w_) => (y)
      <float step = {0.01}, int8 zero = {3}> {
    bytes = QuantizeLinear(w_, step, zero)
    weights = DequantizeLinear(bytes, step, zero)
    y = MatMul(x, weights)
  })"));
  EXPECT_THAT(Inspect("kernels"), HasSubstr("dtype=i8, shape=[64, 24]"));
  ExpectAsOnCpu({{{1, 64}}, {{21, 64}}});
}

TEST_F(Results, CrossToAnExternFunctionAndBack) {
  WriteModel(ModelOf("net (float[n] x) => (y) { a = Neg(x) b = Relu(a) y = Add(b, a) }"));
  Compile(Format("{} --extern Relu=sum_and_count", kSm80));
  Succeed(R"("$TOOLCHAIN/bin/x86_64-conda-linux-gnu-gcc" -shared -fPIC -Iout \
    "$SOURCE/tests/end_to_end/externs.c" -o externs.so)");
  WriteInputs({Floats({3}, {1, -2, 3})});
  EXPECT_EQ(Run("", "--library externs.so").err, "");
  Ok(Compare(Output(), Floats({3}, {98, 104, 94}), 0));
}

TEST_F(Results, AFaultInAKernelNamesItsNode) {
  WriteModel(ModelOf("net (float[3] x, int64[2] at) => (y) { y = Gather(x, at) }"));
  Compile(kSm80);
  WriteInputs({Floats({3}, {1, 2, 3}), Integers({2}, {0, 3})});
  EXPECT_THAT(Run().err, AllOf(HasSubstr("index out of range in"), HasSubstr("Gather")));
}

}  // namespace
}  // namespace granary
