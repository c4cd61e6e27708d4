// The encoded types, and the operators that cast, quantise and pack.

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <string>
#include <vector>

#include "compiler/frontend/encoded.h"
#include "compiler/frontend/tensor_ops.h"
#include "compiler/onnx/testing.h"
#include "ir/encoding.h"
#include "ir/expr/scalar.h"
#include "support/testing.h"

namespace granary {
namespace {

using frontend::Rounding;
using testing::HasSubstr;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

std::vector<Encoding> Encodings(Encoding::Kind kind) {
  std::vector<Encoding> encodings;
  for (const DTypeInfo& type : kDTypes) {
    if (IsEncoded(type.key) && EncodingOf(type.key).kind == kind)
      encodings.push_back(EncodingOf(type.key));
  }
  return encodings;
}

// Unlike ==, this tells the zeros apart, and finds NaN equal to itself.
std::string Text(double number) { return std::isnan(number) ? "nan" : Format("{}", number); }

// Encodes `numbers`, which are of type `Real`, and expects what `oracle` gives for each.
template <typename Real>
void ExpectEncoded(const std::vector<Real>& numbers, const Encoding& encoding,
                   const Rounding& rounding, auto oracle) {
  frontend::GraphBuilder builder;
  const DType dtype = sizeof(Real) == 4 ? DType::kF32 : DType::kF64;
  const auto x = frontend::Weight(builder, TensorData::Of(dtype, {std::ssize(numbers)}, numbers));
  const TensorData codes = Ok(builder.Compute(Ok(Encode(x, encoding.key, rounding))));
  for (const auto [number, code] : std::views::zip(numbers, codes.bytes.view)) {
    ASSERT_EQ(code & encoding.Mask(), static_cast<uint8_t>(code));
    ASSERT_EQ(Text(encoding.Decode(code)), Text(oracle(number))) << Format(
        "{} {} as {}, saturating: {}", Name(dtype), number, Name(encoding.key), rounding.saturates);
  }
}

// Returns each of `levels` and the midpoints between them, each with its two neighbours, and the
// special values, all with both signs.
template <typename Real>
std::vector<Real> Boundaries(const std::vector<double>& levels) {
  using Limits = std::numeric_limits<Real>;
  std::vector<Real> numbers = {0, Limits::denorm_min(), Limits::max(), Limits::infinity(),
                               Limits::quiet_NaN()};
  for (const auto [low, high] : std::views::pairwise(levels)) {
    for (const double exact : {low, (low + high) / 2, high}) {
      const auto number = static_cast<Real>(exact);
      numbers.append_range(std::vector{std::nextafter(number, Real{0}), number,
                                       std::nextafter(number, Limits::infinity())});
    }
  }
  for (const Real number : std::vector(numbers)) numbers.push_back(-number);
  return numbers;
}

// Returns the finite magnitudes in order of their codes, and then the one that would come next.
std::vector<double> Levels(const Encoding& encoding) {
  std::vector<double> levels;
  for (int code = 0; code <= encoding.largest; ++code) levels.push_back(encoding.Decode(code));
  levels.push_back((2 * levels.back()) - levels.end()[-2]);
  return levels;
}

// Rounds by searching the type's numbers.
double Nearest(const Encoding& encoding, bool saturates, double x) {
  if (std::isnan(x)) return encoding.nan ? kNan : encoding.Max();
  const std::vector<double> levels = Levels(encoding);
  int code = 0;
  for (; code <= encoding.largest; ++code) {
    const double midpoint = (levels[code] + levels[code + 1]) / 2;
    if (std::abs(x) < midpoint || (std::abs(x) == midpoint && code % 2 == 0)) break;
  }
  if (code == 0 && encoding.nan == 0x80) return 0;
  const double overflow = saturates || !encoding.nan ? encoding.Max()
                          : encoding.has_infinity    ? kInfinity
                                                     : kNan;
  return std::copysign(code <= encoding.largest ? levels[code] : overflow, x);
}

TEST(Encodings, HaveThePublishedRanges) {
  const auto range = [](DType dtype) {
    std::vector<double> magnitudes;
    int nans = 0;
    for (int code = 0; code <= EncodingOf(dtype).Mask(); ++code) {
      const double number = EncodingOf(dtype).Decode(code);
      nans += std::isnan(number) ? 1 : 0;
      if (number > 0 && number < kInfinity) magnitudes.push_back(number);
    }
    EXPECT_TRUE(std::ranges::is_sorted(magnitudes));
    return Format("2^{} to {:g}, {} NaN", std::log2(magnitudes.front()), magnitudes.back(), nans);
  };
  EXPECT_EQ(range(DType::kF4E2M1), "2^-1 to 6, 0 NaN");
  EXPECT_EQ(range(DType::kF6E2M3), "2^-3 to 7.5, 0 NaN");
  EXPECT_EQ(range(DType::kF6E3M2), "2^-4 to 28, 0 NaN");
  EXPECT_EQ(range(DType::kF8E4M3FN), "2^-9 to 448, 2 NaN");
  EXPECT_EQ(range(DType::kF8E4M3FNUZ), "2^-10 to 240, 1 NaN");
  EXPECT_EQ(range(DType::kF8E5M2), "2^-16 to 57344, 6 NaN");
  EXPECT_EQ(range(DType::kF8E5M2FNUZ), "2^-17 to 57344, 1 NaN");
  EXPECT_EQ(range(DType::kF8E8M0), "2^-127 to 1.70141e+38, 1 NaN");
}

TEST(Encodings, F8E5M2IsTheTopOfAnF16) {
  for (int code = 0; code < 256; ++code) {
    EXPECT_EQ(Text(EncodingOf(DType::kF8E5M2).Decode(code)),
              Text(BitCastScalar(DType::kU16, DType::kF16, {code << 8}).real()));
  }
}

TEST(Encodings, EveryByteDecodesAndPacks) {
  const auto bytes = std::views::iota(0, 256) | std::ranges::to<std::vector<uint8_t>>();
  for (const DTypeInfo& type : kDTypes) {
    if (!IsEncoded(type.key)) continue;
    const TensorData padded = TensorData::Of(type.key, {256}, bytes);
    EXPECT_EQ(std::ssize(Packed(padded).bytes.view), 32 * type.bits);
    for (const TensorData& data : {padded, Packed(padded), Unpacked(Packed(padded))}) {
      frontend::GraphBuilder builder;
      const TensorData numbers = Ok(builder.Compute(Ok(Decode(frontend::Weight(builder, data)))));
      for (const uint8_t byte : bytes) {
        ASSERT_EQ(Text(ReadScalar(DType::kF32, numbers.bytes.view, byte).real()),
                  Text(EncodingOf(type.key).Decode(byte)))
            << type.name;
      }
    }
  }
}

TEST(Encodings, FloatsRoundToNearestEvenAtEveryBoundary) {
  for (const Encoding& encoding : Encodings(Encoding::Kind::kFloat)) {
    for (const bool saturates : {true, false}) {
      const auto oracle = std::bind_front(Nearest, encoding, saturates);
      ExpectEncoded(Boundaries<float>(Levels(encoding)), encoding, {saturates}, oracle);
      ExpectEncoded(Boundaries<double>(Levels(encoding)), encoding, {saturates}, oracle);
    }
  }
}

TEST(Encodings, PowersRoundInEachDirectionAtEveryBoundary) {
  using enum Rounding::Direction;
  const Encoding& encoding = EncodingOf(DType::kF8E8M0);
  for (const Rounding::Direction direction : {kUp, kDown, kNearest}) {
    for (const bool saturates : {true, false}) {
      const auto oracle = [&](double x) {
        const double magnitude = std::clamp(std::abs(x), 0x1p-127, 0x1p127);
        if (std::isnan(x) || (!saturates && magnitude != std::abs(x))) return kNan;
        const double below = std::ldexp(1, std::ilogb(magnitude));
        const bool rises = direction == kUp ? magnitude > below
                                            : direction == kNearest && magnitude >= 1.5 * below;
        return rises ? 2 * below : below;
      };
      ExpectEncoded(Boundaries<float>(Levels(encoding)), encoding, {saturates, direction}, oracle);
    }
  }
}

TEST(NarrowTypes, ACastToAnIntegerRoundsFloatsAndWrapsIntegers) {
  constexpr std::string_view kReals = "float[6] x = {0.5, 1.5, -2.5, -0.6, 3, -9}";
  EXPECT_EQ(Y(25, kReals, "y = Cast<to=22>(x)"), "i4[6] 0 2 -2 -1 3 0");
  EXPECT_EQ(Y(25, kReals, "y = Cast<to=25>(x)"), "u2[6] 0 2 0 0 3 0");
  EXPECT_EQ(Y(25, "int64[2] x = {4294967301, -3}", "y = Cast<to=21>(x)"), "u4[2] 5 13");
  EXPECT_EQ(Y(25, "int4[2] x = {127}", "y = Cast<to=2>(x)"), "u8[2] 255 7");
  EXPECT_EQ(Y(25, "int4[2] x = {127}", "y = Cast<to=21>(x)"), "u4[2] 15 7");
}

TEST(NarrowTypes, CastsReadTheirAttributes) {
  constexpr std::string_view kReals = "float[3] x = {3, 5, 1000}";
  EXPECT_EQ(Y(28, kReals, "y = Cast<to=17>(x)"), "f8e4m3fn[3] 3 5 448");
  EXPECT_EQ(Y(28, kReals, "t = Cast<to=17>(x) y = CastLike<saturate=0>(x, t)"),
            "f8e4m3fn[3] 3 5 nan");
  EXPECT_EQ(Y(28, kReals, "y = Cast<to=24>(x)"), "f8e8m0[3] 4 8 1024");
  EXPECT_EQ(Y(28, kReals, R"(y = Cast<to=24, round_mode="down">(x))"), "f8e8m0[3] 2 4 512");
  EXPECT_EQ(Y(28, kReals, R"(y = Cast<to=24, round_mode="nearest">(x))"), "f8e8m0[3] 4 4 1024");
  EXPECT_THAT(Y(28, kReals, R"(y = Cast<to=24, round_mode="even">(x))"), HasSubstr("round_mode"));
  EXPECT_EQ(Y(28, "float x = {5.1}", "t = Cast<to=28>(x) y = Cast<to=10>(t)"), "f16[] 5");
}

TEST(NarrowTypes, AreMovedButNotComputedOn) {
  // These are 1, 2, 3, -4 and 5, and then a nibble of padding.
  constexpr std::string_view kCodes = "int4[5] x = {33, 195, 245}";
  EXPECT_EQ(Y(25, kCodes, "y = Identity(x)"), "i4[5] 1 2 3 -4 5");
  EXPECT_EQ(Y(25, With(kCodes, "int64[2] p = {1, 0}, int64[2] s = {2, 3}"),
              "t = Pad(x, p) u = Reshape(t, s) y = Transpose(u)"),
            "i4[3,2] 0 3 1 -4 2 5");
  EXPECT_EQ(Y(25, "", R"(y = If<then_branch = a () => (p) { p = Constant<value = uint2[2] {9}>() },
                                else_branch = b () => (q) { q = Identity(x) }>(c))",
              {"bool c, uint2[2] x", "bool c = {0}, uint2[2] x = {7}"}),
            "u2[2] 3 1");
  EXPECT_EQ(Y(25, "int64[1] s = {2}", "y = ConstantOfShape<value = int2[1] {2}>(s)"),
            "i2[2] -2 -2");
  EXPECT_EQ(Y(25, "float8e5m2[3] x = {124, 126, 1}", "y = IsInf(x)"), "bool[3] 1 0 0");
  EXPECT_EQ(Y(25, "float8e5m2[3] x = {124, 126, 1}", "y = IsNaN(x)"), "bool[3] 0 1 0");
  EXPECT_THAT(Y(25, kCodes, "y = Add(x, x)"), HasSubstr("add does not take i4"));
  EXPECT_THAT(Y(25, "int4[5] x = {1, 2}", "y = Identity(x)"),
              HasSubstr("it holds 2 bytes, but i4[5] needs 3"));
}

TEST(NarrowTypes, BitCastKeepsTheBits) {
  EXPECT_EQ(Y(26, "float[2] x = {1, -0.0}", "y = BitCast<to=12>(x)"),
            "u32[2] 1065353216 2147483648");
  EXPECT_EQ(Y(26, "int16[1] x = {16448}", "y = BitCast<to=16>(x)"), "bf16[1] 3");
  EXPECT_EQ(Y(26, "int4[2] x = {247}", "y = BitCast<to=23>(x)"), "f4e2m1[2] 6 -6");
  EXPECT_EQ(Y(26, "int8[2] x = {0, 1}", "y = BitCast<to=9>(x)"), "bool[2] 0 1");
  EXPECT_THAT(Y(26, "int4[2] x = {247}", "y = BitCast<to=2>(x)"),
              HasSubstr("i4 has 4 bits, but u8 has 8"));
}

TEST(NarrowTypes, QuantisingSaturates) {
  constexpr std::string_view kReals = "float[4] x = {-100, -0.0, 5, 2000}, float s = {2}";
  EXPECT_EQ(Y(28, With(kReals, "int4 z = {1}"), "y = QuantizeLinear(x, s, z)"), "i4[4] -8 1 3 7");
  EXPECT_EQ(Y(28, kReals, "y = QuantizeLinear<output_dtype=25>(x, s)"), "u2[4] 0 0 2 3");
  EXPECT_EQ(Y(28, kReals, "y = QuantizeLinear<output_dtype=23>(x, s)"), "f4e2m1[4] -6 -0 2 6");
  EXPECT_EQ(Y(28, kReals, "y = QuantizeLinear<output_dtype=17, saturate=0>(x, s)"),
            "f8e4m3fn[4] -48 -0 2.5 nan");
}

TEST(NarrowTypes, BlocksHaveTheirOwnScalesAndZeroPoints) {
  const RunTimeInputs codes = {"int4[n] x", "int4[5] x = {33, 195, 245}"};
  EXPECT_EQ(Y(28, "float[2] s = {1, 10}, int4[2] z = {241}",
              "y = DequantizeLinear<axis=0, block_size=3>(x, s, z)", codes),
            "f32[5] 0 1 2 -30 60");
  EXPECT_EQ(Y(28, "float8e8m0[2] s = {126, 129}",
              R"(r = DequantizeLinear<axis=0, block_size=3, output_dtype=1>(x, s)
                 q = QuantizeLinear<axis=0, block_size=3, output_dtype=23>(r, s)
                 y = DequantizeLinear<axis=0, block_size=3, output_dtype=10>(q, s))",
              codes),
            "f16[5] 0.5 1 1.5 -16 16");
}

TEST(Packing, CodesStraddleWords) {
  const RunTimeInputs codes = {"uint8[m, n] x", "uint8[2, 3] x = {1, 2, 3, 31, 0, 16}"};
  EXPECT_EQ(Y(29, "", "y = Pack<bits=5>(x)", codes), "u8[2,2] 65 12 31 64");
  EXPECT_EQ(Y(29, "", "y = Pack<bits=5, axis=0, output_type=12>(x)", codes), "u32[1,3] 993 2 515");
  EXPECT_EQ(Y(29, "uint8[7] x = {0, 1, 2, 0, 1, 1, 2}", "y = Pack<radix=3, group_size=5>(x)"),
            "u8[2] 102 7");
}

TEST(Packing, UnpackUndoesPack) {
  for (const auto [radix, size] : {std::pair{2, 1}, {2, 62}, {3, 39}, {7, 2}, {255, 7}, {256, 1}}) {
    const auto codes = std::views::iota(0, 83) |
                       std::views::transform([&](int i) { return (radix - 1 + (i * i)) % radix; }) |
                       std::ranges::to<std::vector>();
    for (const int word : {2, 12}) {
      EXPECT_EQ(Y(29, Format("uint8[83] x = {{{}}}, int64 n = {{83}}", Join(codes, ", ")),
                  Format(R"(p = Pack<radix={0}, group_size={1}, output_type={2}>(x)
                            y = Unpack<radix={0}, group_size={1}>(p, n))",
                         radix, size, word)),
                "u8[83] " + Join(codes, " "));
    }
  }
}

TEST(Packing, RefusesWhatDoesNotFit) {
  constexpr std::string_view kBytes = "uint8[2] x = {1, 2}";
  EXPECT_THAT(Y(29, kBytes, "y = Pack<bits=2, radix=4>(x)"), HasSubstr("either bits, or both"));
  EXPECT_THAT(Y(29, kBytes, "y = Pack<bits=9>(x)"), HasSubstr("bits must be 1 to 8"));
  EXPECT_THAT(Y(29, kBytes, "y = Pack<radix=2, group_size=63>(x)"), HasSubstr("63 bits"));
  EXPECT_THAT(Y(29, kBytes, "y = Unpack<bits=3>(x, n)", {"int64 n", "int64 n = {6}"}),
              testing::StartsWith("fails"));
  EXPECT_THAT(Y(29, kBytes, R"(y = DequantizePacked<format="gguf:q4_0", shape=[32]>(x))"),
              HasSubstr("it needs 1 blocks of 18 bytes"));
  EXPECT_THAT(Y(29, kBytes, R"(y = DequantizePacked<format="gguf:iq1_s", shape=[256]>(x))"),
              HasSubstr(R"(the format "gguf:iq1_s" is not supported)"));
}

// Each sum is that of ONNX's reference evaluator, over a block of arbitrary bytes. Its weights make
// it depend on the order of the elements.
TEST(Packing, GgufFormatsDecodeAsOnnxDefinesThem) {
  struct Case {
    std::string_view format;
    int elements;
    int bytes;
    std::string_view sum;
  };
  for (const auto& [format, elements, size, sum] : std::vector<Case>{
           {"q4_0", 32, 18, "0.1771"},      {"q4_1", 32, 20, "-0.4688"},
           {"q5_0", 32, 22, "-0.7761"},     {"q5_1", 32, 24, "0.0344"},
           {"q8_0", 32, 34, "6.213"},       {"q8_1", 32, 36, "12.27"},
           {"q2_k", 256, 84, "1.19e+04"},   {"q3_k", 256, 110, "-8.3e+06"},
           {"q4_k", 256, 144, "10.94"},     {"q5_k", 256, 176, "-223.5"},
           {"q6_k", 256, 210, "1.663e+06"}, {"q8_k", 256, 292, "-1.796e-17"},
           {"iq4_nl", 32, 18, "2.892"},     {"iq4_xs", 256, 136, "-541.3"},
           {"tq1_0", 256, 54, "8925"},      {"tq2_0", 256, 66, "-1373"},
           {"mxfp4", 32, 17, "145.1"},      {"nvfp4", 64, 36, "152.7"},
           {"q1_0", 128, 18, "-0.0932"},    {"q2_0", 64, 18, "0.1551"},
       }) {
    std::vector<int> bytes(size);
    for (int i = 0; i < size; ++i) bytes[i] = ((7 * i * i) + (29 * i) + 131) % 251;
    std::vector<double> weights(elements);
    for (int i = 0; i < elements; ++i) weights[i] = std::sin((i * i) + 1);
    EXPECT_EQ(Y(29,
                Format("uint8[{}] x = {{{}}}, double[{}] w = {{{}}}", size, Join(bytes, ", "),
                       elements, Join(weights, ", ")),
                Format(R"(d = DequantizePacked<format="gguf:{}", shape=[{}], output_dtype=11>(x)
                          y = MatMul(d, w))",
                       format, elements)),
              Format("f64[] {}", sum))
        << format;
  }
}

}  // namespace
}  // namespace granary
