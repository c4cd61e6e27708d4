#include "compiler/onnx/domains.h"

#include <string>
#include <string_view>
#include <vector>

#include "compiler/onnx/testing.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::HasSubstr;

constexpr std::string_view kSigns = "float[3] x = {-2, 0, 3}";
constexpr std::string_view kMatrix = "float[2,3] x = {1, 2, 3, 4, 5, 6}";
constexpr std::string_view kRow = "float[1,1,5] x = {1, 2, 3, 4, 5}";

TEST(Operators, NoneReadsAnInputThatItsRowDoesNotRequire) {
  for (const auto& family : onnx_import::OperatorFamilies()) {
    for (const onnx_import::Operator& row : family.operators) {
      const std::vector<std::string> inputs(row.required_inputs, "x");
      for (const auto tensor : {kSigns, kMatrix, kRow, std::string_view("int64 x = {1}")}) {
        const std::string y =
            Y(onnx_import::kNewestOpset, tensor,
              Format("y = {}{}{}({})", family.domain, family.domain.empty() ? "" : ".", row.name,
                     Join(inputs, ",")));
        if (!y.contains(".onnxtxt") || y.contains("output 'y': ")) continue;
        EXPECT_THAT(y, HasSubstr(Format("{}): ", row.name)));
      }
    }
  }
}

TEST(Elementwise, KeepsTheOrderOfOperands) {
  const std::string inputs = With(kSigns, "float s = {6}");
  EXPECT_EQ(Y(17, inputs, "y = Div(s, x)"), "f32[3] -3 inf 2");
  EXPECT_EQ(Y(17, inputs, "y = Greater(s, x)"), "bool[3] 1 1 1");
  EXPECT_EQ(Y(17, inputs, "y = Mean(x, s, s)"), "f32[3] 3.333 4 5");
}

TEST(Elementwise, ModFollowsTheDivisorAndFmodTheDividend) {
  const std::string inputs = "int32[2] a = {-7, 7}, int32[2] b = {3, -3}";
  EXPECT_EQ(Y(17, inputs, "y = Mod(a, b)"), "i32[2] 2 -2");
  EXPECT_EQ(Y(17, inputs, "y = Mod<fmod=1>(a, b)"), "i32[2] -1 1");
}

TEST(Elementwise, PowTakesAnExponentOfAnotherType) {
  EXPECT_EQ(Y(17, With(kSigns, "int64 e = {3}"), "y = Pow(x, e)"), "f32[3] -8 0 27");
  EXPECT_EQ(Y(17, "int64[2] x = {3, -2}, int64 e = {5}", "y = Pow(x, e)"), "i64[2] 243 -32");
}

TEST(Elementwise, IntegerPowersAreExact) {
  const std::string inputs = "int64[5] x = {3, -1, -1, 2, 0}, int64[5] e = {39, 1001, -2, -1, 0}";
  EXPECT_EQ(Y(17, inputs, "y = Pow(x, e)"), "i64[5] 4052555153018976267 -1 1 0 1");
  EXPECT_EQ(Y(17, "int32[2] x = {9, 10}, float e = {0.5}", "y = Pow(x, e)"), "i32[2] 3 3");
}

TEST(Elementwise, Opset6BroadcastsOnlyOnRequestAndAtAnyAxis) {
  const std::string inputs = With(kMatrix, "float[2] v = {10, 20}, float[3] w = {0.5, 1, 2}");
  EXPECT_EQ(Y(6, inputs, "y = Add<broadcast=1, axis=0>(x, v)"), "f32[2,3] 11 12 13 24 25 26");
  EXPECT_THAT(Y(6, inputs, "y = Add(x, w)"), HasSubstr("shape [3] should be [2, 3]"));
  EXPECT_THAT(Y(7, inputs, "y = Add<broadcast=1>(x, w)"), HasSubstr("attribute 'broadcast'"));
  EXPECT_EQ(Y(6, "float[1,2,2] x = {-1, -1, -1, -1}, float[2] s = {2, 3}", "y = PRelu(x, s)"),
            "f32[1,2,2] -2 -2 -3 -3");
}

TEST(Elementwise, Bits) {
  const std::string inputs = "uint8[2] x = {129, 6}, uint8[2] n = {1, 8}";
  EXPECT_EQ(Y(18, inputs, R"(y = BitShift<direction="LEFT">(x, n))"), "u8[2] 2 0");
  EXPECT_EQ(Y(18, inputs, "y = BitwiseXor(x, n)"), "u8[2] 128 14");
  EXPECT_EQ(Y(26, inputs, "y = BitCast<to=3>(x)"), "i8[2] -127 6");
  EXPECT_THAT(Y(18, inputs, "y = And(x, n)"), HasSubstr("takes bools"));
}

TEST(Elementwise, ShortFloatsAreRoundedAfterEachOperator) {
  const std::string inputs = "float big = {2048}, float one = {1}";
  const std::string sum = "a = Cast<to=10>(big) b = Cast<to=10>(one) c = Add(a, b) ";
  EXPECT_EQ(Y(17, inputs, sum + "y = Sub(c, a)"), "f16[] 0");
  EXPECT_EQ(Y(17, inputs, sum + "y = Cast<to=1>(c)"), "f32[] 2048");
  EXPECT_EQ(Y(17, kSigns, "h = Cast<to=16>(x) z, y = LayerNormalization(h, h)"), "f32[1] 0.3333");
}

TEST(Trigonometry, IsAccurateAtBothEnds) {
  const std::string inputs = "float[3] x = {1e-10, -0.5, 1e30}, float[3] u = {1e-10, -1, 2}";
  EXPECT_EQ(Y(22, inputs, "y = Asinh(x)"), "f32[3] 1e-10 -0.4812 69.77");
  EXPECT_EQ(Y(22, inputs, "y = Sinh(x)"), "f32[3] 1e-10 -0.5211 inf");
  EXPECT_EQ(Y(22, inputs, "y = Acosh(x)"), "f32[3] nan nan 69.77");
  EXPECT_EQ(Y(22, inputs, "y = Atanh(u)"), "f32[3] 1e-10 -inf nan");
  EXPECT_EQ(Y(22, inputs, "y = Asin(u)"), "f32[3] 1e-10 -1.571 nan");
  EXPECT_EQ(Y(22, inputs, "y = Acos(u)"), "f32[3] 1.571 3.142 nan");
  EXPECT_EQ(Y(22, "float x = {-89}", "y = Cosh(x)"), "f32[] 2.245e+38");
}

TEST(Elementwise, NanSurvives) {
  const std::string inputs = "float[2] x = {nan, 1}, float[2] z = {0, nan}";
  EXPECT_EQ(Y(17, inputs, "y = Relu(x)"), "f32[2] nan 1");
  EXPECT_EQ(Y(17, inputs, "y = Max(x, z)"), "f32[2] nan nan");
  EXPECT_EQ(Y(17, inputs, "y = Sign(x)"), "f32[2] nan 1");
}

TEST(Activations, Values) {
  EXPECT_EQ(Y(22, kSigns, "y = LeakyRelu<alpha=0.5>(x)"), "f32[3] -1 0 3");
  EXPECT_EQ(Y(22, kSigns, "y = Selu(x)"), "f32[3] -1.52 0 3.152");
  EXPECT_EQ(Y(22, kSigns, "y = HardSwish(x)"), "f32[3] -0.3333 0 3");
  EXPECT_EQ(Y(24, kSigns, "y = Swish<alpha=2.0>(x)"), "f32[3] -0.03597 0 2.993");
  EXPECT_EQ(Y(22, kSigns, "y = Gelu(x)"), "f32[3] -0.0455 0 2.996");
  EXPECT_EQ(Y(22, kSigns, "y = Gelu<approximate=\"tanh\">(x)"), "f32[3] -0.0454 0 2.996");
  EXPECT_EQ(Y(22, "float[2] x = {0, 200}", "y = Softplus(x)"), "f32[2] 0.6931 200");
}

TEST(Activations, SoftplusIsAccurateForLargeNegativeInputs) {
  EXPECT_EQ(Y(22, "float[3] x = {-12, -20, -80}", "y = Softplus(x)"),
            "f32[3] 6.144e-06 2.061e-09 1.805e-35");
}

TEST(Activations, ClipBoundsMoveFromAttributesToInputs) {
  EXPECT_EQ(Y(9, kSigns, "y = Clip<min=-1.0>(x)"), "f32[3] -1 0 3");
  EXPECT_EQ(Y(13, With(kSigns, "float top = {1}"), "y = Clip(x, \"\", top)"), "f32[3] -2 0 1");
  EXPECT_THAT(Y(13, kSigns, "y = Clip<min=-1.0>(x)"), HasSubstr("attribute 'min' is not"));
}

TEST(Constants, Values) {
  EXPECT_EQ(Y(17, kMatrix, "s = Shape<start=-1>(x) y = ConstantOfShape(s)"), "f32[3] 0 0 0");
  EXPECT_EQ(Y(17, "int32 a = {5}, int32 b = {0}, int32 c = {-2}", "y = Range(a, b, c)"),
            "i32[3] 5 3 1");
  EXPECT_EQ(Y(17, kMatrix, "y = Constant<value_ints=[4, 5]>()"), "i64[2] 4 5");
}

TEST(Matrix, VectorsAndGemm) {
  const std::string inputs = With(kMatrix, "float[3] v = {1, 0, -1}, float[2] c = {10, 20}");
  EXPECT_EQ(Y(17, inputs, "y = MatMul(x, v)"), "f32[2] -2 -2");
  EXPECT_EQ(Y(17, inputs, "y = MatMul(c, x)"), "f32[3] 90 120 150");
  EXPECT_EQ(Y(17, inputs, "y = MatMul(v, v)"), "f32[] 2");
  EXPECT_EQ(Y(17, inputs, "y = Gemm<transB=1, alpha=2.0, beta=0.5>(x, x, c)"),
            "f32[2,2] 33 74 69 164");
  EXPECT_THAT(Y(17, inputs, "y = Gemm<transB=1>(x, x, v)"), HasSubstr("does not broadcast"));
}

TEST(Windows, AnOddPadGoesWhereAutoPadSays) {
  const std::string inputs = With(kRow, "float[1,1,2] w = {10, 1}, float[1] b = {100}");
  EXPECT_EQ(Y(17, inputs, "y = Conv<auto_pad=\"SAME_UPPER\">(x, w)"), "f32[1,1,5] 12 23 34 45 50");
  EXPECT_EQ(Y(17, inputs, "y = Conv<auto_pad=\"SAME_LOWER\">(x, w, b)"),
            "f32[1,1,5] 101 112 123 134 145");
  EXPECT_EQ(Y(17, kRow, "y = MaxPool<auto_pad=\"SAME_LOWER\", kernel_shape=[2], strides=[2]>(x)"),
            "f32[1,1,3] 1 3 5");
}

TEST(Windows, PadsAtEitherEndExcludeAutoPad) {
  const std::string inputs = With(kRow, "float[1,1,2] w = {10, 1}");
  for (const std::string_view op : {"Conv", "ConvTranspose"}) {
    for (const std::string_view pads : {"1, 0", "0, 1"}) {
      EXPECT_THAT(Y(17, inputs, Format(R"(y = {}<auto_pad="VALID", pads=[{}]>(x, w))", op, pads)),
                  HasSubstr("both pads and auto_pad"));
    }
  }
}

TEST(Windows, GroupsKeepTheirChannels) {
  EXPECT_EQ(Y(17, "float[1,4,1] x = {1, 2, 3, 4}, float[2,2,1] w = {1, 10, 100, 1000}",
              "y = Conv<group=2>(x, w)"),
            "f32[1,2,1] 21 4300");
}

TEST(Windows, CeilModeAddsNoWindowThatStartsInThePadding) {
  EXPECT_EQ(Y(22, kRow, "y = MaxPool<kernel_shape=[2], strides=[2], ceil_mode=1>(x)"),
            "f32[1,1,3] 2 4 5");
  EXPECT_EQ(Y(22, kRow, "y = MaxPool<kernel_shape=[2], strides=[2], ceil_mode=1, pads=[1,1]>(x)"),
            "f32[1,1,3] 1 3 5");
}

TEST(Windows, AnAverageNeverCountsTheOverhang) {
  const std::string pool = "y = AveragePool<kernel_shape=[3], strides=[2], pads=[1,0], ceil_mode=1";
  EXPECT_EQ(Y(22, kRow, pool + ">(x)"), "f32[1,1,3] 1.5 3 4.5");
  EXPECT_EQ(Y(22, kRow, pool + ", count_include_pad=1>(x)"), "f32[1,1,3] 1 3 4.5");
}

TEST(Windows, MaxPoolIndicesCountFromTheWholeTensorAndSkipPadding) {
  const std::string inputs = "float[1,2,2,2] x = {-1, -5, -1, -9, -4, -2, -3, -8}";
  EXPECT_EQ(Y(22, inputs, "z, y = MaxPool<kernel_shape=[2,2], pads=[0,0,0,1]>(x)"),
            "i64[1,2,1,2] 0 1 5 5");
  EXPECT_EQ(Y(22, inputs, "z, y = MaxPool<kernel_shape=[2,2], storage_order=1>(x)"),
            "i64[1,2,1,1] 0 6");
}

TEST(Windows, Norms) {
  EXPECT_EQ(Y(22, kRow, "y = LpPool<kernel_shape=[2], strides=[2], ceil_mode=1>(x)"),
            "f32[1,1,3] 2.236 5 5");
  EXPECT_EQ(Y(22, kRow, "y = GlobalLpPool<p=3>(x)"), "f32[1,1,1] 6.082");
}

TEST(Reductions, AxesMoveFromAnAttributeToAnInput) {
  const std::string inputs = With(kMatrix, "int64[1] last = {-1}");
  EXPECT_EQ(Y(17, inputs, "y = ReduceMean<axes=[0]>(x)"), "f32[1,3] 2.5 3.5 4.5");
  EXPECT_EQ(Y(18, inputs, "y = ReduceL1<keepdims=0>(x, last)"), "f32[2] 6 15");
  EXPECT_EQ(Y(13, inputs, "y = ReduceSum(x, last)"), "f32[2,1] 6 15");
  EXPECT_EQ(Y(18, inputs, "y = ReduceProd<keepdims=0>(x)"), "f32[] 720");
  EXPECT_EQ(Y(18, kSigns, "y = ReduceSumSquare<noop_with_empty_axes=1>(x)"), "f32[3] 4 0 9");
  EXPECT_THAT(Y(17, inputs, "y = ReduceL1(x, last)"), HasSubstr("input 1 ('last') is not"));
}

TEST(Reductions, TiesAndOverflow) {
  const std::string ties = "float[4] x = {1, 900, 900, 0}";
  EXPECT_EQ(Y(17, ties, "y = ArgMax(x)"), "i64[1] 1");
  EXPECT_EQ(Y(17, ties, "y = ArgMax<select_last_index=1, keepdims=0>(x)"), "i64[] 2");
  EXPECT_EQ(Y(17, ties, "y = ReduceLogSumExp(x)"), "f32[1] 900.7");
}

TEST(Normalization, SoftmaxFlattensBeforeOpset13) {
  const std::string zeros = "float[1,2,2] x = {0, 0, 0, 0}";
  EXPECT_EQ(Y(11, zeros, "y = Softmax(x)"), "f32[1,2,2] 0.25 0.25 0.25 0.25");
  EXPECT_EQ(Y(13, zeros, "y = Softmax<axis=1>(x)"), "f32[1,2,2] 0.5 0.5 0.5 0.5");
}

TEST(Normalization, AFullyMaskedRowIsNan) {
  EXPECT_EQ(Y(17, "float[2,2] x = {-inf, -inf, 0, -inf}, float fill = {7}",
              "p = Softmax(x) lost = IsNaN(p) y = Where(lost, fill, p)"),
            "f32[2,2] 7 7 1 0");
}

TEST(Normalization, LogSoftmaxIsAccurateForALikelyClass) {
  EXPECT_EQ(Y(17, "float[3,2] x = {0, -30, 5, 5, 0, -inf}", "y = LogSoftmax(x)"),
            "f32[3,2] -9.358e-14 -30 -0.6931 -0.6931 0 -inf");
}

TEST(Normalization, MeanVarianceFarFromZeroAndOfAConstant) {
  const std::string_view normalize = "y = MeanVarianceNormalization<axes=[-1]>(x)";
  EXPECT_EQ(Y(13, "float[3] x = {10000, 10001, 10002}", normalize), "f32[3] -1.225 0 1.225");
  EXPECT_EQ(Y(18, "float[7] x = {0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1}", normalize),
            "f32[7] 0 0 0 0 0 0 0");
}

TEST(Normalization, Values) {
  const std::string inputs = With(kMatrix, "float[3] s = {1, 2, 4}, float[3] b = {0, 1, 2}");
  EXPECT_EQ(Y(17, inputs, "y = BatchNormalization<epsilon=0.0>(x, s, b, b, s)"),
            "f32[2,3] 1 2.414 4 4 6.657 10");
  EXPECT_EQ(Y(17, inputs, "y = LayerNormalization(x, s, b)"),
            "f32[2,3] -1.225 1 6.899 -1.225 1 6.899");
  EXPECT_EQ(Y(17, inputs, "z, y = LayerNormalization(x, s)"), "f32[2,1] 2 5");
}

TEST(Shapes, ReshapeCopiesZerosAndInfersOneExtent) {
  const auto reshape = [](std::string_view shape) {
    return Y(17, With(kMatrix, Format("int64[3] s = {{{}}}", shape)), "y = Reshape(x, s)");
  };
  EXPECT_EQ(reshape("0, -1, 1"), "f32[2,3,1] 1 2 3 4 5 6");
  EXPECT_THAT(reshape("-1, -1, 1"), HasSubstr("cannot reshape [2, 3] into [-1, -1, 1]"));
  EXPECT_THAT(reshape("4, -1, 1"), HasSubstr("cannot reshape"));
  EXPECT_THAT(reshape("4294967296, 4294967296, 1"), HasSubstr("over the limit"));
}

TEST(Shapes, Values) {
  const std::string inputs = "float[2,1] x = {1, 2}, int64[2] s = {1, 2}, int64[2] a = {-1, 0}";
  EXPECT_EQ(Y(17, inputs, "y = Expand(x, s)"), "f32[2,2] 1 1 2 2");
  EXPECT_EQ(Y(17, inputs, "y = Unsqueeze(x, a)"), "f32[1,2,1,1] 1 2");
  EXPECT_EQ(Y(11, inputs, "y = Squeeze(x)"), "f32[2] 1 2");
  EXPECT_EQ(Y(17, With(kMatrix, "int64[2] r = {1, 2}"), "y = Tile(x, r)"),
            "f32[2,6] 1 2 3 1 2 3 4 5 6 4 5 6");
  EXPECT_EQ(Y(17, kMatrix, "y = Transpose(x)"), "f32[3,2] 1 4 2 5 3 6");
}

TEST(Indexing, SliceClampsItsBounds) {
  const auto slice = [](int64_t start, int64_t end, int64_t step) {
    const std::string bounds =
        Format("int64[1] s = {{{}}}, int64[1] e = {{{}}}, int64[1] a = {{2}}, int64[1] t = {{{}}}",
               start, end, step);
    return Y(17, With(kRow, bounds), "y = Slice(x, s, e, a, t)");
  };
  EXPECT_EQ(slice(-2, INT64_MAX, 1), "f32[1,1,2] 4 5");
  EXPECT_EQ(slice(9, INT64_MIN, -2), "f32[1,1,3] 5 3 1");
  EXPECT_EQ(slice(4, 0, -2), "f32[1,1,2] 5 3");
  EXPECT_EQ(slice(3, 0, INT64_MIN), "f32[1,1,1] 4");
  EXPECT_EQ(slice(3, 1, 1), "f32[1,1,0]");
  EXPECT_THAT(slice(0, 1, 0), HasSubstr("a step is zero"));
}

TEST(Indexing, GatherCountsFromTheEnd) {
  const std::string inputs =
      With(kMatrix, "int64 one = {-1}, int32[2] two = {-1, 0}, int64 far = {2}");
  EXPECT_EQ(Y(17, inputs, "y = Gather(x, one)"), "f32[3] 4 5 6");
  EXPECT_EQ(Y(17, inputs, "y = Gather<axis=1>(x, two)"), "f32[2,2] 3 1 6 4");
  EXPECT_THAT(Y(17, inputs, "y = Gather(x, far)"), HasSubstr("index 2 is out of range"));
}

TEST(Indexing, SplitIsUnevenOnlyFromOpset18) {
  EXPECT_EQ(Y(18, kRow, "z, y = Split<axis=2, num_outputs=2>(x)"), "f32[1,1,2] 4 5");
  EXPECT_EQ(Y(11, kRow, "z, y = Split<axis=2, split=[1, 4]>(x)"), "f32[1,1,4] 2 3 4 5");
  EXPECT_THAT(Y(13, kRow, "z, y = Split<axis=2>(x)"), HasSubstr("cannot split 5 elements"));
}

TEST(Indexing, PadModes) {
  const std::string inputs =
      With(kSigns, "int64[2] p = {2, 1}, int64[2] crop = {-1, 1}, float v = {7}");
  EXPECT_EQ(Y(19, inputs, "y = Pad(x, crop, v)"), "f32[3] 0 3 7");
  EXPECT_EQ(Y(19, inputs, "y = Pad<mode=\"reflect\">(x, p)"), "f32[6] 3 0 -2 0 3 0");
  EXPECT_EQ(Y(19, inputs, "y = Pad<mode=\"edge\">(x, p)"), "f32[6] -2 -2 -2 0 3 3");
  EXPECT_EQ(Y(19, inputs, "y = Pad<mode=\"wrap\">(x, p)"), "f32[6] 0 3 -2 0 3 -2");
  EXPECT_EQ(Y(19, inputs, "y = Pad<mode=\"wrap\">(x, crop)"), "f32[3] 0 3 0");
}

TEST(Operators, RefuseWhatRuntimesAndTheStandardDisagreeOn) {
  const std::string inputs = With(kRow, "float[3] k = {1, 1, 0.5}, int64[0] none = {}");
  for (const std::string_view node :
       {R"(y = Resize<coordinate_transformation_mode="tf_crop_and_resize">(x, "", k))",
        R"(y = MaxPool<kernel_shape=[2], strides=[2], auto_pad="VALID", ceil_mode=1>(x))",
        "y = Squeeze(x, none)"}) {
    EXPECT_THAT(Y(18, inputs, node), HasSubstr("no agreed meaning"));
  }
}

TEST(Resize, AnEmptyTensorIsAnInputLeftOut) {
  const std::string inputs = With(kSigns, "float[0] none = {}, int64[1] n = {6}, float[1] k = {2}");
  EXPECT_EQ(Y(11, inputs, "y = Resize(x, none, none, n)"), "f32[6] -2 -2 0 0 3 3");
  EXPECT_EQ(Y(11, inputs, "y = Resize<mode=\"linear\">(x, none, k)"),
            "f32[6] -2 -1.5 -0.5 0.75 2.25 3");
}

TEST(Resize, AlignsCornersAtAnyExtent) {
  constexpr std::string_view kHalve =
      R"(y = Resize<mode="linear", coordinate_transformation_mode="align_corners">(x, "", k))";
  constexpr std::string_view kSeven = "float[7] x = {0, 1, 2, 3, 4, 5, 9}";
  EXPECT_EQ(Y(18, With(kSeven, "float[1] k = {0.5}"), kHalve), "f32[3] 0 3 9");
  EXPECT_EQ(Y(18, "float[1] k = {0.5}", kHalve, {"float[n] x", std::string(kSeven)}),
            "f32[3] 0 3 9");
  EXPECT_EQ(Y(18, kSeven, kHalve, {"float[1] k", "float[1] k = {0.2}"}), "f32[1] 0");
}

TEST(Resize, RoundsAndSaturatesIntegers) {
  constexpr std::string_view kBytes = "uint8[4] x = {0, 3, 10, 255}, float[1] k = {2}";
  constexpr std::string_view kLinear = R"(y = Resize<mode="linear">(x, "", k))";
  EXPECT_EQ(Y(18, kBytes, kLinear), "u8[8] 0 1 2 5 8 71 194 255");
  EXPECT_EQ(Y(18, kBytes, R"(y = Resize<mode="cubic">(x, "", k))"), "u8[8] 0 0 2 0 0 66 200 255");
  EXPECT_EQ(Y(18, "int32[2] x = {-2000000001, 2000000001}, float[1] k = {2.5}", kLinear),
            "i32[5] -2000000001 -1600000001 0 1600000001 2000000001");
  EXPECT_THAT(Y(18, "bool[2] x = {0, 1}, float[1] k = {2}", kLinear),
              HasSubstr("interpolating bool is not supported"));
}

TEST(Resize, AnAffineGridTakesAnyBatchAndSize) {
  EXPECT_EQ(Y(20, "", "y = AffineGrid(t, s)",
              {"float[n,2,3] t, int64[4] s",
               "float[1,2,3] t = {2, 0, 10, 1, 5, 0}, int64[4] s = {1, 3, 1, 2}"}),
            "f32[1,1,2,2] 9 -0.5 11 0.5");
}

TEST(Resize, OlderOpsetsAreAsymmetric) {
  const std::string inputs = With(kRow, "float[3] k = {1, 1, 0.6}");
  EXPECT_EQ(Y(10, inputs, "y = Resize(x, k)"), "f32[1,1,3] 1 3 5");
  EXPECT_EQ(Y(7, kSigns, R"(y = Upsample<mode="linear", scales=[2.0]>(x))"),
            "f32[6] -2 -1 0 1.5 3 3");
}

}  // namespace
}  // namespace granary
