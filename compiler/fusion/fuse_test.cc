#include "compiler/fusion/fuse.h"

#include <algorithm>
#include <string>
#include <vector>

#include "ir/graph/text.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::ElementsAre;

// The operations of each kernel, in order of call.
std::vector<std::string> KernelsOf(const Function& function) {
  const Module module = Fuse(function);
  Ok(Verify(module));
  std::vector<std::string> kernels;
  for (const Function& kernel : module.functions) {
    std::vector<std::string_view> names;
    for (const Node& node : kernel.nodes) {
      if (node.op != Op::kParameter) names.push_back(Name(node.op));
    }
    kernels.push_back(Join(names, " "));
  }
  return kernels;
}

// %x and %w are square matrices.
std::vector<std::string> KernelsOf(const std::string& body) {
  return KernelsOf(Ok(ParseFunction(R"(func {
      %x = parameter {dtype=f32, shape=[4, 4]}
      %w = parameter {dtype=f32, shape=[4, 4]})" +
                                    body + "\n}")));
}

TEST(Fuse, GivesEachCallItsOwnFunction) {
  const Module module = Fuse(Ok(ParseFunction(R"(func {
      %w = parameter {dtype=f32, shape=[3, 4]}
      %x = parameter {dtype=f32, shape=[6]}
      %rows = reshape %x {shape=[2, 3]}
      %zero = constant f32[] [0]
      %a = matmul %rows, %w "dense"
      %b = max %a, %zero "relu"
      %y = reshape %b {shape=[8]}
      return %y
    })")));
  EXPECT_EQ(Print(module), Print(Ok(ParseModule(R"(func {
      %x = parameter {dtype=f32, shape=[2, 3]}
      %w = parameter {dtype=f32, shape=[3, 4]}
      %a = matmul %x, %w "dense"
      %zero = constant f32[] [0]
      %b = max %a, %zero "relu"
      return %b
    }
    func {
      %w = parameter {dtype=f32, shape=[3, 4]}
      %x = parameter {dtype=f32, shape=[6]}
      %rows = reshape %x {shape=[2, 3]}
      %b = call %rows, %w {index=0} "dense, relu"
      %y = reshape %b {shape=[8]}
      return %y
    })"))));
}

TEST(Fuse, TakesAnEpilogueThatForksAndJoins) {
  EXPECT_THAT(KernelsOf(R"(
      %a = matmul %x, %w
      %gate = sigmoid %a
      %b = mul %a, %gate
      %y = softmax %b {axis=1}
      return %y)"),
              ElementsAre("matmul sigmoid mul", "softmax"));
}

TEST(Fuse, JoinsADepthwiseConvolutionToThePointwiseOneAfterItOnALargeImage) {
  const auto kernels = [](int side, std::string_view results) {
    return KernelsOf(Ok(ParseFunction(Format(R"(func {{
        %x = parameter {{dtype=f32, shape=[n, {0}, {0}, 32]}}
        %d = parameter {{dtype=f32, shape=[3, 3, 1, 32]}}
        %p = parameter {{dtype=f32, shape=[1, 1, 32, 16]}}
        %a = conv %x, %d {{steps=[1, 1], dilations=[1, 1], before=[1, 1], after=[1, 1], groups=32}}
        %b = tanh %a
        %y = conv %b, %p {{steps=[1, 1], dilations=[1, 1], before=[0, 0], after=[0, 0]}}
        return {1}
      }})",
                                             side, results))));
  };
  EXPECT_THAT(kernels(224, "%y"), ElementsAre("conv tanh conv"));
  EXPECT_THAT(kernels(14, "%y"), ElementsAre("conv tanh", "conv"));
  EXPECT_THAT(kernels(224, "%y, %b"), ElementsAre("conv tanh", "conv"));
}

TEST(Fuse, EndsAnEpilogueAtAValueThatOthersNeed) {
  EXPECT_THAT(KernelsOf(R"(
      %a = matmul %x, %w
      %b = neg %a
      %c = abs %b
      return %c, %b)"),
              ElementsAre("matmul neg", "abs"));
}

TEST(Fuse, GivesAJoinToItsFirstOperand) {
  EXPECT_THAT(KernelsOf(R"(
      %b = matmul %w, %x
      %a = matmul %x, %w
      %first = neg %a
      %y = add %first, %b
      return %y)"),
              ElementsAre("matmul", "matmul neg add"));
}

TEST(Fuse, PutsOnlyViewsBeforeAMatMul) {
  EXPECT_THAT(KernelsOf(R"(
      %a = neg %x
      %b = transpose %a {axes=[1, 0]}
      %c = matmul %b, %w
      %d = reduce_sum %b {axes=[0]}
      return %c, %d)"),
              ElementsAre("neg", "transpose matmul", "transpose reduce_sum"));
}

TEST(Fuse, RepeatsOnlyCheapWork) {
  EXPECT_THAT(KernelsOf(R"(
      %row = parameter {dtype=f32, shape=[4]}
      %dear = exp %row
      %cheap = neg %dear
      %a = add %x, %cheap
      %once = exp %a
      %y = reduce_sum %once {axes=[1]}
      return %y)"),
              ElementsAre("exp", "neg add exp reduce_sum"));
}

TEST(Fuse, SplitsAndMergesHeadsWithinAttention) {
  EXPECT_THAT(KernelsOf(R"(
      %heads = reshape %x {shape=[4, 2, 2]}
      %v = transpose %heads {axes=[1, 0, 2]}
      %k = transpose %heads {axes=[1, 2, 0]}
      %q = neg %v
      %a = attention %q, %k, %v
      %b = transpose %a {axes=[1, 0, 2]}
      %c = reshape %b {shape=[4, 4]}
      %y = matmul %c, %w
      return %y)"),
              ElementsAre("transpose neg transpose attention transpose", "matmul"));
}

TEST(Fuse, MakesNoKernelForAResultThatIsInMemory) {
  EXPECT_THAT(KernelsOf(R"(
      %a = neg %x
      %flat = reshape %a {shape=[16]}
      %one = constant f32[] [1]
      return %a, %flat, %w, %one)"),
              ElementsAre("neg", "constant copy"));
}

TEST(Fuse, ChecksEveryIndexAndDivisorThatASliceLeavesOut) {
  const std::string sources = R"(
      %i = parameter {dtype=i64, shape=[4, 4]}
      %j = parameter {dtype=i64, shape=[4]})";
  const std::string end = R"(
      %b = neg %a
      %y = slice %b {shape=[1, 4], starts=[0, 0], steps=[1, 1]}
      return %y)";
  EXPECT_THAT(KernelsOf(sources + "\n%a = gather %x, %j" + end),
              ElementsAre("gather", "neg slice"));
  EXPECT_THAT(KernelsOf(sources + "\n%a = div %i, %j" + end), ElementsAre("div", "neg slice"));
  EXPECT_THAT(KernelsOf("\n%a = div %x, %w" + end), ElementsAre("div neg slice"));
  EXPECT_THAT(KernelsOf(sources + R"(
      %a = div %j, %j
      %y = gather %x, %a
      return %y)"),
              ElementsAre("div gather"));
}

TEST(Fuse, LeavesASequentialPrimitiveAlone) {
  EXPECT_THAT(KernelsOf(R"(
      %a = transpose %x {axes=[1, 0]}
      %b = cumulative_sum %a {axis=1}
      %y = neg %b
      return %y)"),
              ElementsAre("transpose", "cumulative_sum", "neg"));
}

TEST(Fuse, RepeatsIntegersInEachKernel) {
  EXPECT_THAT(KernelsOf(R"(
      %i = parameter {dtype=i64, shape=[n, 2]}
      %extents = integers {values=[n, 2]}
      %a = add %i, %extents
      %b = mul %i, %extents
      return %a, %b, %extents)"),
              ElementsAre("integers copy", "integers add", "integers mul"));
}

TEST(Fuse, EndsAnEpilogueAtAReshapeThatMayNotFit) {
  EXPECT_THAT(KernelsOf(R"(
      %rows = parameter {dtype=f32, shape=[n, 4]}
      %other = parameter {dtype=f32, shape=[m, 4]}
      %a = matmul %rows, %w
      %fits = require {values=[equal(n, m)]}
      %b = reshape %a {shape=[m, 4]}
      %y = add %b, %other
      return %y)"),
              ElementsAre("matmul", "add"));
}

TEST(Fuse, KeepsEffectsInMainAndCallsAfterThem) {
  const Module module = Fuse(Ok(ParseFunction(R"(func {
      %x = parameter {dtype=i64, shape=[n]}
      %early = neg %x
      %sum = reduce_sum %x {axes=[0]}
      %count = reshape %sum {shape=[]}
      %bound = bind %count {shape=[k]}
      %fits = require {values=[less_equal(k, n)]}
      %y = slice %early {shape=[k], starts=[0], steps=[1]}
      return %y
    })")));
  EXPECT_EQ(Print(module), Print(Ok(ParseModule(R"(func {
      %x = parameter {dtype=i64, shape=[n]}
      %sum = reduce_sum %x {axes=[0]}
      return %sum
    }
    func {
      %x = parameter {dtype=i64, shape=[n]}
      %early = neg %x
      %y = slice %early {shape=[k], starts=[0], steps=[1]}
      return %y
    }
    func {
      %x = parameter {dtype=i64, shape=[n]}
      %sum = call %x {index=0}
      %count = reshape %sum {shape=[]}
      %bound = bind %count {shape=[k]}
      %fits = require {values=[less_equal(k, n)]}
      %y = call %x {index=1}
      return %y
    })"))));
}

TEST(Fuse, StoresWhatALoopReadsAndLeavesItsBody) {
  EXPECT_THAT(KernelsOf(R"(
      %a = matmul %x, %w
      %loop = scan %a {shape=[3], index=1} func {
        %i = parameter {dtype=i64}
        %state = parameter {dtype=f32, shape=[4, 4]}
        %next = exp %state
        return %next
      }
      %last = field %loop
      %y = add %a, %last
      return %y)"),
              ElementsAre("matmul", "add"));
}

// Inlined, a kernel of n such nodes would have 2^n terms.
TEST(Fuse, CutsRepeatedSquaringShort) {
  Function function;
  NodeId x = Ok(function.Add({Op::kParameter, {}, {.dtype = DType::kF32, .shape = {4}}}));
  x = Ok(function.Add({Op::kSoftmax, {x}}));
  for (int i = 0; i < 100; ++i) x = Ok(function.Add({Op::kMul, {x, x}}));
  function.results = {x};
  for (const std::string& kernel : KernelsOf(function)) {
    EXPECT_LE(std::ranges::count(kernel, ' '), 5) << kernel;
  }
}

}  // namespace
}  // namespace granary
