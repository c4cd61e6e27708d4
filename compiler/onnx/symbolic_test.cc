#include "compiler/frontend/symbolic.h"

#include <random>
#include <string>
#include <string_view>

#include "compiler/onnx/testing.h"
#include "ir/expr/simplify.h"
#include "ir/expr/text.h"
#include "support/testing.h"

namespace granary {
namespace {

using frontend::CanProve;
using testing::StartsWith;

Expr RandomInteger(std::mt19937& random, int depth) {
  const auto small = [&] { return static_cast<int64_t>(random() % 7) - 2; };
  if (depth == 0)
    return random() % 3 == 0 ? Expr(small()) : Expr::Variable(random() % 2 == 0 ? "n" : "m");
  const Expr a = RandomInteger(random, depth - 1);
  const Expr b = RandomInteger(random, static_cast<int>(random() % depth));
  switch (random() % 6) {
    case 0:
      return a + b;
    case 1:
      return a - b;
    case 2:
      return Min(a, b);
    case 3:
      return Max(a, b);
    case 4:
      return a * small();
    default:
      return FloorDiv(a, small() + 3);
  }
}

TEST(CanProve, SeesThroughMinimaAndQuotients) {
  const Expr n = Expr::Variable("n");
  EXPECT_TRUE(CanProve(LessEqual(Min(n, 2), Min(n, 512))));
  EXPECT_TRUE(CanProve(LessEqual(FloorDiv(n, 3) * 2, n)));
  EXPECT_FALSE(CanProve(LessEqual(n, Min(n, 512))));
}

TEST(CanProve, NothingFalse) {
  std::mt19937 random(1);
  int proofs = 0;
  for (int round = 0; round < 1000; ++round) {
    const Expr a = RandomInteger(random, 3);
    const Expr claim = LessEqual(a, RandomInteger(random, 2));
    if (!CanProve(claim)) continue;
    ++proofs;
    for (const int64_t n : {0, 1, 2, 3, 7, 100}) {
      for (const int64_t m : {0, 1, 2, 5, 99}) {
        ASSERT_EQ(Simplify(Substitute(claim, {{"n", n}, {"m", m}})).AsInteger(), 1) << Print(claim);
      }
    }
  }
  EXPECT_GT(proofs, 100);
}

// "float[1,1,n] x", with distinct elements.
std::string Row(std::string_view name, int count) {
  std::string elements;
  for (int index = 0; index < count; ++index) {
    elements += Format("{}{}", index == 0 ? "" : ", ", ((index * 5) % 11) - 3);
  }
  return Format("float[1,1,{}] {} = {{{}}}", count, name, elements);
}

// Reduces an outcome to its value or to a failure, whether at import or at run time.
std::string Outcome(const std::string& y) { return y.contains(": ") ? "none" : y; }

constexpr std::string_view kNumbers =
    "int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] three = {3}, "
    "int64[1] back = {-1}, int64[1] back2 = {-2}, int64[1] far = {9223372036854775807}, "
    "int64[1] before = {-9223372036854775807}, int64 s0 = {0}, int64 s2 = {2}, int64 last = {-1}, "
    "float[1,1,2] w = {10, 1}, float[3] half = {1, 1, 0.5}, float[3] odd = {1, 1, 1.7}";

class AtEveryLength : public testing::TestWithParam<std::string_view> {};

TEST_P(AtEveryLength, SymbolicAgreesWithFixed) {
  const std::string nodes = Format("n = Shape<start=2>(x) m = Shape<start=2>(z) {}", GetParam());
  int values = 0;
  for (const auto& [n, m] :
       {std::pair(0, 1), {1, 3}, {2, 2}, {3, 1}, {4, 2}, {5, 5}, {6, 3}, {7, 0}}) {
    const std::string inputs = With(Row("x", n), Row("z", m));
    const std::string symbolic = Y(22, kNumbers, nodes, {"float[1,1,N] x, float[1,1,M] z", inputs});
    ASSERT_FALSE(symbolic.starts_with("refused")) << symbolic;
    const std::string fixed = Y(22, With(kNumbers, inputs), nodes);
    EXPECT_EQ(Outcome(symbolic), Outcome(fixed)) << n << " " << m << "\n"
                                                 << symbolic << "\n"
                                                 << fixed;
    values += Outcome(fixed) == "none" ? 0 : 1;
  }
  EXPECT_GT(values, 0);
}

INSTANTIATE_TEST_SUITE_P(
    Operators, AtEveryLength,
    testing::Values("y = Add(x, z)", "t = Sub(x, z) y = Mul(z, t)", "y = Concat<axis=1>(x, z)",
                    "y = Concat<axis=2>(x, z)", "t = Transpose<perm=[0,2,1]>(z) y = MatMul(x, t)",
                    "t = Transpose(x) u = Transpose(z) y = MatMul(t, u)", "y = PRelu(x, z)",
                    "y = Expand(x, m)", "t = Concat<axis=0>(one, two, m) y = Tile(x, t)",
                    "y = Squeeze(x, two)", "t = Concat<axis=0>(back, two) y = Reshape(x, t)",
                    "k = Add(m, one) t = Concat<axis=0>(k, back) y = Reshape(x, t)",
                    "h = Div(n, two) y = Slice(x, h, far, two)", "y = Slice(x, one, back, two)",
                    "y = Slice(x, back2, m, two)", "y = Slice(x, m, before, two, back2)",
                    "d = Sub(m, n) y = Slice(x, d, far, two, three)",
                    "d = Sub(m, two) y = Slice(x, one, back2, two, d)",
                    "y = Gather<axis=2>(x, last)", "y = Gather<axis=2>(x, s2)",
                    "t, y = Split<axis=2, num_outputs=2>(x)",
                    "d = Sub(n, m) t = Concat<axis=0>(m, d) u, y = Split<axis=2>(x, t)",
                    R"(d = Sub(m, two) p = Concat<axis=0>(d, one) y = Pad(x, p, "", two))",
                    R"(p = Concat<axis=0>(m, one) y = Pad<mode="reflect">(x, p, "", two))",
                    R"(p = Concat<axis=0>(m, one) y = Pad<mode="wrap">(x, p, "", two))",
                    "a = Squeeze(n) b = Squeeze(m) y = Range(b, a, s2)",
                    "a = Squeeze(n) y = Range(a, s0, last)",
                    "a = Squeeze(n) b = Squeeze(m) y = Range(s0, a, b)",
                    "d = Sub(m, n) q = Div(d, two) r = Mod(d, three) f = Mod<fmod=1>(d, three) y = "
                    "Concat<axis=0>(q, r, f)",
                    "y = Div(n, m)", "t = Cast<to=6>(n) y = Pow(t, three)", "y = Pow(n, m)",
                    "c = Less(n, m) y = Where(c, n, two)", "d = Sub(n, m) y = ConstantOfShape(d)",
                    "y = ReduceMean(x, two)", "y = ArgMax<axis=2>(x)", "y = Trilu(x, s2)",
                    R"(y = Conv<auto_pad="SAME_LOWER", strides=[3], dilations=[3]>(x, w))",
                    "y = MaxPool<kernel_shape=[3], strides=[2], pads=[1,1], ceil_mode=1>(x)",
                    "t, y = MaxPool<kernel_shape=[2], strides=[2], pads=[1,0]>(x)",
                    "y = AveragePool<kernel_shape=[3], strides=[2], pads=[1,0], ceil_mode=1, "
                    "count_include_pad=1>(x)",
                    R"(y = AveragePool<kernel_shape=[3], strides=[2], auto_pad="SAME_UPPER">(x))",
                    R"(y = Resize<mode="linear">(x, "", half))", R"(y = Resize(x, "", odd))",
                    R"(y = Resize<mode="linear", antialias=1, axes=[2]>(x, "", "", m))"));

constexpr std::string_view kMatrix = "float[2,3] x = {1, 2, 3, 4, 5, 6}";

// With the list `s` given at run time.
std::string Given(const std::vector<int64_t>& list, std::string_view nodes) {
  const std::string declared = Format("int64[{}] s", list.size());
  return Y(22, With(kMatrix, kNumbers), nodes,
           {declared, Format("{} = {{{}}}", declared, Join(list, ", "))});
}

TEST(RunTimeOperands, ReshapeCopiesAndInfers) {
  EXPECT_EQ(Given({0, -1, 1}, "y = Reshape(x, s)"), "f32[2,3,1] 1 2 3 4 5 6");
  EXPECT_EQ(Given({3, 2}, "y = Reshape(x, s)"), "f32[3,2] 1 2 3 4 5 6");
  for (const std::vector<int64_t>& bad : std::vector<std::vector<int64_t>>{
           {-1, -1}, {4, -1}, {-2, -3}, {1, 6, 0}, {INT64_MAX, INT64_MAX}, {INT64_MIN, 6}}) {
    EXPECT_THAT(Given(bad, "y = Reshape(x, s)"), StartsWith("fails")) << Join(bad, " ");
  }
}

TEST(RunTimeOperands, SliceTakesAnyBoundAndStep) {
  EXPECT_EQ(Given({-2}, "y = Slice(x, s, far, one)"), "f32[2,2] 2 3 5 6");
  EXPECT_EQ(Given({INT64_MIN}, "y = Slice(x, back, s, one, back2)"), "f32[2,2] 3 1 6 4");
  EXPECT_EQ(Given({-1}, "y = Slice(x, one, before, one, s)"), "f32[2,2] 2 1 5 4");
  EXPECT_THAT(Given({0}, "y = Slice(x, zero, far, one, s)"), StartsWith("fails"));
}

TEST(RunTimeOperands, ExtentsAreChecked) {
  EXPECT_EQ(Given({2, 1, 1}, "y = Expand(x, s)"), "f32[2,2,3] 1 2 3 4 5 6 1 2 3 4 5 6");
  EXPECT_THAT(Given({2}, "y = Expand(x, s)"), StartsWith("fails"));
  EXPECT_EQ(Given({0, 1, -1, 0}, "y = Pad(x, s)"), "f32[1,4] 0 1 2 3");
  EXPECT_THAT(Given({0, -2, 0, -2}, "y = Pad(x, s)"), StartsWith("fails"));
  EXPECT_THAT(Given({1, 1}, "t, y = Split<axis=1>(x, s)"), StartsWith("fails"));
  EXPECT_THAT(Given({-1}, "y = ConstantOfShape(s)"), StartsWith("fails"));
  EXPECT_THAT(Given({1 << 30, 1 << 30}, "y = ConstantOfShape(s)"), StartsWith("fails"));
}

TEST(RunTimeOperands, RangeDoesNotOverflow) {
  EXPECT_EQ(Given({INT64_MAX}, "y = Range(before, s, s)"), "i64[2] -9223372036854775807 0");
  EXPECT_THAT(Given({0}, "y = Range(zero, two, s)"), StartsWith("fails"));
}

TEST(SymbolicExtents, AnInexactDivisionFeedsASlice) {
  EXPECT_EQ(Y(22, kNumbers, "n = Shape(x) h = Div(n, two) y = Slice(x, h, far)",
              {"float[n] x", "float[5] x = {1, 2, 3, 4, 5}"}),
            "f32[3] 3 4 5");
}

TEST(SymbolicExtents, ThoseWithoutNamesAreUnrelated) {
  EXPECT_EQ(Y(22, "", "y = MatMul(x, z)",
              {"float[?,?] x, float[?,?] z",
               "float[1,2] x = {1, 10}, float[2,3] z = {1, 2, 3, 4, 5, 6}"}),
            "f32[1,3] 41 52 63");
}

TEST(SymbolicExtents, AnEmptyBatchKeepsItsInferredExtent) {
  EXPECT_EQ(
      Y(22, kNumbers, "n = Shape<end=1>(x) t = Concat<axis=0>(n, back, two) y = Reshape(x, t)",
        {"float[n,6] x", "float[0,6] x = {}"}),
      "f32[0,3,2]");
}

TEST(SymbolicExtents, ALongChainOfThemStaysSmall) {
  std::string nodes = "t0 = Identity(x) ";
  for (int index = 0; index < 30; ++index) {
    nodes += Format("u{0} = Slice(t{0}, back2, far, two) t{1} = Concat<axis=2>(t{0}, u{0}) ", index,
                    index + 1);
  }
  EXPECT_EQ(Y(22, kNumbers, nodes + "y = Shape(t30)", {"float[1,1,n] x", Row("x", 1)}),
            "i64[3] 1 1 60");
}

}  // namespace
}  // namespace granary
