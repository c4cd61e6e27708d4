#include "compiler/onnx/import.h"

#include <string>
#include <string_view>
#include <vector>

#include "ir/graph/text.h"
#include "support/testing.h"
#include "tests/support/test_model.h"

namespace granary {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

std::filesystem::path ModelFile(std::string_view graph, int opset = 18) {
  auto path = NewTestFolder() / "model.onnx";
  Ok(WriteTestModel(path,
                    Format(R"(<ir_version: 8, opset_import: ["" : {}]> g {})", opset, graph)));
  return path;
}

std::string Refusal(std::string_view graph, const FixedDims& dims = {}) {
  return MessageOf(ImportOnnx(ModelFile(graph), dims));
}

std::string ResultType(std::string_view graph, const FixedDims& dims) {
  const Function function = Ok(ImportOnnx(ModelFile(graph), dims)).function;
  return Print(function[function.results.at(0)].info);
}

// Each node as "op:origin".
std::string Outline(std::string_view graph) {
  return Join(Ok(ImportOnnx(ModelFile(graph))).function.nodes, " ",
              [](const Node& node) { return Format("{}:{}", Name(node.op), node.origin); });
}

std::vector<std::string> Problems(std::string_view graph) {
  std::vector<std::string> messages;
  for (const ImportProblem& each : Ok(CheckOnnx(ModelFile(graph))))
    messages.push_back(each.Message());
  return messages;
}

TEST(Import, WrapsAConvolutionInTransposes) {
  EXPECT_EQ(Outline(R"((float[1,3,8,8] x, float[4,3,3,3] w_f, float[4] w_b) => (y) {
                      [c] t = Conv(x, w_f, w_b)
                      y = Relu(t) })"),
            "parameter:x weight:w_f weight:w_b transpose:c transpose:c conv:c add:c transpose:c "
            "constant:Relu:y max:Relu:y");
}

TEST(Import, OnlyAStructuralOperandBecomesAConstant) {
  EXPECT_EQ(Outline(R"((float[2] x) => (y) <float two = {2}> {
                      [p] t = Pow(x, two)
                      [m] y = Mul(t, two) })"),
            "parameter:x weight:two constant:p pow:p mul:m");
}

TEST(Import, EqualWeightsStayApart) {
  EXPECT_EQ(
      Outline(R"((float[2] x) => (y) <float a = {0}, float b = {0}> { [s] y = Sum(x, a, b) })"),
      "parameter:x weight:a weight:b add:s add:s");
}

TEST(Import, KeepsNamesAndSkipsInputsThatHaveInitializers) {
  const ImportedModel model = Ok(ImportOnnx(ModelFile(
      R"((float[1] w = {1}, float[1] "in:0") => ("out/0", "in:0", w) { "out/0" = Add("in:0", w) })")));
  ASSERT_THAT(model.function.Parameters(), ElementsAre(0));
  EXPECT_EQ(model.function[0].origin, "in:0");
  EXPECT_THAT(model.output_names, ElementsAre("out/0", "in:0", "w"));
  EXPECT_THAT(model.function.results, ElementsAre(2, 0, 1));
}

TEST(Import, FoldsShapeArithmetic) {
  EXPECT_EQ(ResultType(R"((float[2, n] x) => (y) <int64[1] zero = {0}, int64[1] one = {1},
                                                  int64[1] two = {2}> {
                         shape = Shape(x)
                         length = Gather(shape, one)
                         half = Div(length, two)
                         y = Slice(x, zero, half, one) })",
                       {{"n", 7}}),
            "f32[2, 3]");
}

TEST(Import, RefusesAShapeThatIsUnknownOrTooCostly) {
  EXPECT_THAT(
      Refusal("(float[4] x, int64[n] s) => (y) { [r] y = Reshape(x, s) }"),
      HasSubstr("model.onnx: node 'r' (Reshape): input 's' (shape): it must be a short list"));
  EXPECT_THAT(Refusal("(float[4] x, int64[1] a) => (y) { b = Abs(a) y = Unsqueeze(x, b) }"),
              HasSubstr("input 'b' (axes) must be known at compile time; --bind may fix 'a'"));
  EXPECT_THAT(Refusal(R"((float[4] x) => (y) <int64[1] huge = {100000000000}> {
                        ones = ConstantOfShape<value = int64[1] {1}>(huge)
                        s = ReduceMax(ones)
                        y = Reshape(x, s) })"),
              HasSubstr("too much work"));
}

TEST(Dims, AreVariablesUnlessFixed) {
  const std::string graph = "(float[n, ?, ?] x, float[n, 1, 1] z) => (y) { y = Add(x, z) }";
  EXPECT_EQ(ResultType(graph, {}), "f32[n, x_1, x_2]");
  EXPECT_EQ(ResultType(graph, {{"x:1", 3}}), "f32[n, 3, x_2]");
  EXPECT_EQ(ResultType(graph, {{"n", 2}, {"x:1", 3}, {"x:2", 4}}), "f32[2, 3, 4]");
  EXPECT_THAT(Refusal(graph, {{"m", 2}}),
              HasSubstr("--dim m: the model has no such dimension; it has n, x:1, x:2"));
  EXPECT_THAT(Refusal(graph, {{"n", -2}}), HasSubstr("cannot be negative"));
}

TEST(Dims, NamesThatCollideAsIdentifiersStayApart) {
  EXPECT_EQ(ResultType(R"((float["a b", "a-b", "1", inf] x) => (x) {})", {}),
            "f32[a_b, a_b_2, n1, inf_2]");
}

TEST(Dims, ANameThatReadsAsAConstantStaysAVariable) {
  EXPECT_EQ(ResultType(R"((float[inf_f32, nan_f64, size_f32] x) => (x) {})", {}),
            "f32[ninf_f32, nnan_f64, size_f32]");
}

TEST(Bind, MakesAnInputAConstantAndFixesItsDimensions) {
  const auto path = ModelFile("(int64[n] a, float[n, m] x) => (y) { y = Unsqueeze(x, a) }");
  const TensorData axes = TensorData::Of(DType::kI64, {2}, std::vector<int64_t>{0, -1});
  const Function function = Ok(ImportOnnx(path, {}, {{"a", axes}})).function;
  EXPECT_EQ(function.Parameters().size(), 1);
  EXPECT_EQ(Print(function[function.results.at(0)].info), "f32[1, 2, m, 1]");
  EXPECT_THAT(MessageOf(ImportOnnx(path, {{"n", 3}}, {{"a", axes}})),
              HasSubstr("--bind a: its axis 0 has extent 2 instead of 3"));
  EXPECT_THAT(MessageOf(ImportOnnx(path, {}, {{"x", axes}})),
              HasSubstr("holds i64 instead of f32"));
  EXPECT_THAT(MessageOf(ImportOnnx(path, {}, {{"b", axes}})),
              HasSubstr("no such input; it has a, x"));
}

TEST(Import, KeepsExtentsSimple) {
  const auto type = [](std::string_view nodes) {
    return ResultType(Format(R"((float[b, s, 6] x, float[1, 9, 6] table, float[b, p, 6] past) => (y)
                                <int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] two = {{2}},
                                 int64[1] rest = {{-1}}, int64[1] far = {{2147483647}}>
                                {{ batch = Shape<end=1>(x) length = Shape<start=1, end=2>(x) {} }})",
                             nodes),
                      {});
  };
  EXPECT_EQ(type("t = Concat<axis=0>(batch, length, rest, two) y = Reshape(x, t)"),
            "f32[b, s, 3, 2]");
  EXPECT_EQ(type("t = Slice(table, zero, length, one) y = Add(t, x)"), "f32[b, s, 6]");
  EXPECT_EQ(type("y = Slice(x, zero, far, one)"), "f32[b, s, 6]");
  EXPECT_EQ(type(R"(t = Concat<axis=0>(batch, rest, length) free = Equal(t, rest)
                    u = Where(free, one, t) y = Expand(one, u))"),
            "i64[b, 1, s]");
  EXPECT_EQ(type(R"(all = Concat<axis=1>(past, x) first = Shape<start=1, end=2>(past)
                    y = Slice(all, first, far, one))"),
            "f32[b, s, 6]");
  EXPECT_EQ(type("t = Add(x, past) u = Add(t, past) y = Add(x, u)"), type("y = Add(x, past)"));
}

TEST(Import, BroadcastsAtRunTimeOnlyWhereAnExtentMayBeOne) {
  EXPECT_THAT(Outline(R"((float[s] x, float[9] table) => (y) <int64[1] zero = {0}> {
                        length = Shape(x)
                        t = Slice(table, zero, length)
                        y = Add(x, t) })"),
              AllOf(HasSubstr("require:"), Not(HasSubstr("broadcast:"))));
}

TEST(Import, RefusesWhatItDoesNotUnderstand) {
  const auto node = [](std::string_view text) {
    return Refusal(Format("(float[1,1,4] x) => (y) {{ [n] {} }}", text));
  };
  EXPECT_THAT(node("y = Frobnicate(x)"), HasSubstr("node 'n' (Frobnicate): the operator is not"));
  EXPECT_THAT(node("y = com.example.Relu(x)"),
              HasSubstr("(com.example.Relu): the operator is not"));
  EXPECT_THAT(node("y = Gelu(x)"), HasSubstr("from opset 20, but the model uses opset 18"));
  EXPECT_THAT(node("y = Relu<alpha=1.0>(x)"), HasSubstr("attribute 'alpha' is not supported"));
  EXPECT_THAT(node("y = LeakyRelu<alpha=1>(x)"), HasSubstr("has the wrong type"));
  EXPECT_THAT(node("y, i = Relu(x)"), HasSubstr("output 1 ('i') is not"));
  EXPECT_THAT(node("y = Cast<to=14>(x)"), HasSubstr("element type complex64 is not supported"));
  EXPECT_THAT(node("y = Add(x)"), HasSubstr("input 1 is missing"));
  EXPECT_THAT(node("y = Add(x, y)"), HasSubstr("'y' is not an input"));
  EXPECT_THAT(node("x = Relu(x)"), HasSubstr("'x' is defined twice"));
  EXPECT_THAT(node("y = MatMul(x, x)"), HasSubstr("node 'n' (MatMul): "));
}

TEST(Import, RefusesAnInterfaceThatDoesNotFit) {
  EXPECT_THAT(Refusal("(string[2] x) => (x) {}"), HasSubstr("input 'x': element type string"));
  EXPECT_THAT(Refusal("(float[] x) => (x) {}"), HasSubstr("input 'x': its rank is not declared"));
  EXPECT_THAT(Refusal("(float[2] x) => (int32[2] y) { y = Relu(x) }"),
              HasSubstr("output 'y': it is declared as i32, but computed as f32"));
  EXPECT_THAT(MessageOf(ImportOnnx(ModelFile("(float[2] x) => (x) {}", 99))),
              HasSubstr("opset 99 is not supported"));
}

TEST(Import, RefusesAnExternSymbolThatIsNoCIdentifier) {
  const auto path = ModelFile("(float[2] x) => (y) { y = Relu(x) }");
  const auto import_with = [&](const std::string& symbol) {
    return ImportOnnx(path, {}, {}, ExternSymbols{{"Relu", symbol}});
  };
  EXPECT_TRUE(import_with("_f1").has_value());
  for (const char* symbol : {"", "1st", "ns::f", "f g"})
    EXPECT_THAT(MessageOf(import_with(symbol)), HasSubstr("is not a C identifier"));
}

TEST(Check, ListsEveryProblemOnce) {
  EXPECT_THAT(Problems("(float[2] x) => (y) { y = Relu(x) }"), IsEmpty());
  EXPECT_THAT(
      Problems(R"((float[2] x) => (y) <float[2] a> {
                         [first] a = Foo(x)
                         [second] b = Softmax<axis=5>(a)
                         c = Relu(b)
                         [third] y = Bar(c) })"),
      ElementsAre(HasSubstr("'first' (Foo)"), AllOf(HasSubstr("'second'"), HasSubstr("axis 5")),
                  HasSubstr("'third' (Bar)")));
}

}  // namespace
}  // namespace granary
