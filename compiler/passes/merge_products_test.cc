#include "compiler/passes/merge_products.h"

#include <string>

#include "tests/support/pass_testing.h"

namespace granary {
namespace {

constexpr char kSources[] = R"(
    %x = parameter {dtype=f32, shape=[n, 4]}
    %wq = weight f32[4, 3]
    %wk = weight f32[4, 2]
    %bias = weight f32[3])";

TEST(MergeProducts, FillsOutTheEpiloguesWithIdentities) {
  ExpectRewrite(MergeProducts, kSources, R"(
      %q = matmul %x, %wq
      %biased = add %bias, %q
      %half = constant f32[] [0.5]
      %scaled = mul %biased, %half
      %k = matmul %x, %wk
      %a = softmax %scaled {axis=1}
      %b = softmax %k {axis=1}
      return %a, %b)",
                R"(
      %w = concat %wq, %wk {axis=1}
      %both = matmul %x, %w
      %zeros = constant f32[2] [-0, -0]
      %biases = concat %bias, %zeros
      %biased = add %both, %biases
      %halves = constant f32[3] [0.5, 0.5, 0.5]
      %ones = constant f32[2] [1, 1]
      %scales = concat %halves, %ones
      %scaled = mul %biased, %scales
      %q = slice %scaled {shape=[n, 3], starts=[0, 0], steps=[1, 1]}
      %k = slice %scaled {shape=[n, 2], starts=[0, 3], steps=[1, 1]}
      %a = softmax %q {axis=1}
      %b = softmax %k {axis=1}
      return %a, %b)");
}

TEST(MergeProducts, MergesPointwiseConvolutionsAndSharesTheirBound) {
  const std::string slide = "{steps=[1], dilations=[1], before=[0], after=[0]}";
  ExpectRewrite(MergeProducts, R"(
      %x = parameter {dtype=f32, shape=[1, n, 4]}
      %v = weight f32[1, 4, 3]
      %w = weight f32[1, 4, 2]
      %zero = constant f32[] [0])",
                Format(R"(
      %p = conv %x, %v {0}
      %q = conv %x, %w {0}
      %first = max %p, %zero
      %second = max %q, %zero
      %a = softmax %first {{axis=1}}
      %b = softmax %second {{axis=1}}
      return %a, %b)",
                       slide),
                Format(R"(
      %filter = concat %v, %w {{axis=2}}
      %both = conv %x, %filter {}
      %bounded = max %both, %zero
      %first = slice %bounded {{shape=[1, n, 3], starts=[0, 0, 0], steps=[1, 1, 1]}}
      %second = slice %bounded {{shape=[1, n, 2], starts=[0, 0, 3], steps=[1, 1, 1]}}
      %a = softmax %first {{axis=1}}
      %b = softmax %second {{axis=1}}
      return %a, %b)",
                       slide));
}

TEST(MergeProducts, KeepsAProductThatWouldLoseItsEpilogue) {
  ExpectKept(MergeProducts, kSources, R"(
      %q = matmul %x, %wq
      %k = matmul %x, %wk
      %a = sigmoid %q
      %b = softmax %k {axis=1}
      return %a, %b)");
}

TEST(MergeProducts, KeepsAProductWhoseSliceWouldBeCopied) {
  ExpectKept(MergeProducts, kSources, R"(
      %q = matmul %x, %wq
      %k = matmul %x, %wk
      %a = reshape %q {shape=[n, 3, 1]}
      %b = softmax %k {axis=1}
      return %a, %b)");
}

}  // namespace
}  // namespace granary
