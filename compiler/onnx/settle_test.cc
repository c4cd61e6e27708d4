// What an import settles by trying: which axes of one name agree, and the ranks that nodes guess.
#include <string>
#include <string_view>

#include "compiler/onnx/import.h"
#include "compiler/onnx/testing.h"
#include "ir/expr/text.h"
#include "support/file.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

// Returns the shapes of the graph's inputs, and then those of its outputs.
std::string Shapes(std::string_view graph, const ExternSymbols& externs = {}) {
  const std::filesystem::path path = NewTestFolder() / "model.onnxtxt";
  Ok(WriteFile(path, Format(R"(<ir_version: 10, opset_import: ["" : 17]> g {})", graph)));
  const Function function = Ok(ImportOnnx(path, {}, {}, externs)).function;
  const auto shape_of = [&](NodeId id) { return Print(function[id].info.shape); };
  return Format("{} to {}", Join(function.Parameters(), " ", shape_of),
                Join(function.results, " ", shape_of));
}

TEST(Namesakes, ShareAVariableOnlyIfEveryRunCombinesThem) {
  EXPECT_EQ(Shapes("(float[n, k] a, float[n, k] b) => (y) { y = Add(a, b) }"),
            "[n, k] [n, k] to [n, k]");
  EXPECT_EQ(Shapes("(float[n, k] a, float[n, k] b) => (y) { y = Gemm<transB=1>(a, b) }"),
            "[n, k] [n.input1.axis0, k] to [n, n.input1.axis0]");
  EXPECT_EQ(Shapes("(float[n, n] a) => (y) { y = Transpose(a) }"),
            "[n, n.input0.axis1] to [n.input0.axis1, n]");
  EXPECT_EQ(Shapes("(float[n] a, float[n] b, float[n] c) => (y, z) { y = Neg(a) z = Mul(c, b) }"),
            "[n] [n.input1.axis0] [n.input1.axis0] to [n] [n.input1.axis0]");
}

TEST(Namesakes, AreFoundInsideFormulas) {
  EXPECT_EQ(Shapes(R"((float[p] a, float[p] b, float[n] c) => (y) {
      ac = Concat<axis=0>(a, c)
      bc = Concat<axis=0>(b, c)
      y = Add(ac, bc) })"),
            "[p] [p] [n] to [n + p]");
  EXPECT_EQ(Shapes(R"((float[n] a, float[n, k, 4] b) => (y) <int64[2] rest = {-1, 2}> {
      batch = Shape(a)
      shape = Concat<axis=0>(batch, rest)
      y = Reshape(b, shape) })"),
            "[n] [n, k, 4] to [n, k * 2, 2]");
  // Only the sums must agree.
  EXPECT_EQ(Y(17, "", "ab = Concat<axis=0>(a, b) cd = Concat<axis=0>(c, d) y = Add(ab, cd)",
              {"float[n] a, float[n] b, float[n] c, float[n] d",
               "float[1] a = {1}, float[2] b = {2, 3}, float[3] c = {4, 5, 6}, float[0] d = {}"}),
            "f32[3] 5 7 9");
}

TEST(Namesakes, AgreeWhereAUsersFunctionMayRelyOnIt) {
  EXPECT_EQ(Shapes("(float[n] a, float[n] b) => (float[n] y) { y = Mine(b) }", {{"Mine", "mine"}}),
            "[n] [n] to [n]");
}

TEST(Namesakes, NeedAgreeOnlyInTheBranchThatCombinesThem) {
  const auto run = [](bool truth, std::string_view past) {
    return Y(17, "", R"(
      y = If(c) <then_branch = a () => (r) { r = Add(x, past) },
                 else_branch = b () => (r) { r = Neg(x) }>)",
             {"bool c, float[n] x, float[n] past",
              Format("bool c = {{{:d}}}, float[2] x = {{1, 2}}, {}", truth, past)});
  };
  EXPECT_EQ(run(true, "float[2] past = {10, 20}"), "f32[2] 11 22");
  EXPECT_EQ(run(false, "float[0] past = {}"), "f32[2] -1 -2");
  EXPECT_THAT(run(true, "float[0] past = {}"), StartsWith("fails"));
}

TEST(BareSqueeze, TakesTheRankThatTheModelDeclares) {
  const auto declaring = [](std::string_view shape) {
    return Shapes(Format("(float[b, 4, 1] x) => ({} y) {{ t = Squeeze(x) y = Relu(t) }}", shape));
  };
  EXPECT_EQ(declaring("float[b, 4]"), "[b, 4, 1] to [b, 4]");
  EXPECT_EQ(declaring("float[4]"), "[b, 4, 1] to [4]");
  EXPECT_EQ(declaring("float[1, 2, 3, 4]"), "[b, 4, 1] to [b, 4]");  // A stale declaration.
  EXPECT_EQ(Shapes(R"((float[b, 4] x) => (float[4] y, z) {
      t = Squeeze(x) z = Squeeze(x) u = Squeeze(x) y = Add(t, u) })"),
            "[b, 4] to [4] [b, 4]");
  // What its users need comes first.
  EXPECT_EQ(Shapes("(float[b, 4, 1] x) => (y) <float[4] t> { t = Squeeze(x) y = Transpose<perm=[1, "
                   "0]>(t) }"),
            "[b, 4, 1] to [4, b]");
}

TEST(BareSqueeze, TakesTheRankThatItsUsersNeedAndChecksIt) {
  const auto run = [](std::string_view shape, std::string_view elements) {
    return Y(17, "", "t = Squeeze(x) u = Squeeze(x) v = Add(t, u) y = Transpose<perm=[1, 0]>(v)",
             {"float[a, 1, b, c] x", Format("float[{}] x = {{{}}}", shape, elements)});
  };
  for (const std::string_view shape : {"1,1,2,3", "2,1,1,3", "2,1,3,1"})
    EXPECT_EQ(run(shape, "1, 2, 3, 4, 5, 6"), "f32[3,2] 2 8 4 10 6 12") << shape;
  EXPECT_THAT(run("1,1,1,2", "1, 2"), AllOf(StartsWith("fails"), HasSubstr("must be 1")));
}

}  // namespace
}  // namespace granary
