#include "compiler/onnx/import.h"

#include <string>
#include <string_view>
#include <vector>

#include "compiler/onnx/test_model.h"
#include "ir/graph/text.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::filesystem::path ModelFile(std::string_view graph, int opset = 18) {
  const auto path = NewTestFolder() / "model.onnx";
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
  for (const Error& error : Ok(CheckOnnx(ModelFile(graph)))) messages.push_back(error.message);
  return messages;
}

TEST(Import, WrapsAConvolutionInTransposes) {
  EXPECT_EQ(Outline(R"((float[1,3,8,8] x, float[4,3,3,3] w_f, float[4] w_b) => (y) {
                      [c] t = Conv(x, w_f, w_b)
                      y = Relu(t) })"),
            "parameter:x weight:w_f weight:w_b transpose:c transpose:c conv:c add:c transpose:c "
            "constant:Relu:y max:Relu:y");
}

TEST(Import, OnlyARoleMakesAConstant) {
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
  EXPECT_THAT(Refusal("(float[4] x, int64[1] s) => (y) { [r] y = Reshape(x, s) }"),
              HasSubstr("model.onnx: node 'r' (Reshape): input 's' (shape) must be known"));
  EXPECT_THAT(Refusal(R"((float[4] x) => (y) <int64[1] huge = {100000000000}> {
                        ones = ConstantOfShape<value = int64[1] {1}>(huge)
                        s = ReduceMax(ones)
                        y = Reshape(x, s) })"),
              HasSubstr("too much work"));
}

TEST(Dims, SaysWhichFlagsToPass) {
  const std::string graph = "(float[n, ?, ?] x, float[n, 1, 1] z) => (y) { y = Add(x, z) }";
  EXPECT_THAT(Refusal(graph), HasSubstr("input 'x' has a dimension that is not fixed; pass "
                                        "--dim n=N --dim x:1=N --dim x:2=N"));
  EXPECT_EQ(ResultType(graph, {{"n", 2}, {"x:1", 3}, {"x:2", 4}}), "f32[2, 3, 4]");
  EXPECT_THAT(Refusal(graph, {{"m", 2}}),
              HasSubstr("--dim m: the model has no such dimension; it has n, x:1, x:2"));
  EXPECT_THAT(Refusal(graph, {{"n", -2}}), HasSubstr("cannot be negative"));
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
  EXPECT_THAT(node("y, i = MaxPool<kernel_shape=[2]>(x)"), HasSubstr("output 1 ('i') is not"));
  EXPECT_THAT(node("y = Cast<to=10>(x)"), HasSubstr("element type float16 is not supported"));
  EXPECT_THAT(node("y = Add(x)"), HasSubstr("input 1 is missing"));
  EXPECT_THAT(node("y = Add(x, y)"), HasSubstr("'y' is not an input"));
  EXPECT_THAT(node("x = Relu(x)"), HasSubstr("'x' is defined twice"));
  EXPECT_THAT(node("y = MatMul(x, x)"), HasSubstr("node 'n' (MatMul): "));
}

TEST(Import, RefusesAnInterfaceThatDoesNotFit) {
  EXPECT_THAT(Refusal("(bfloat16[2] x) => (x) {}"), HasSubstr("input 'x': element type bfloat16"));
  EXPECT_THAT(Refusal("(float[] x) => (x) {}"), HasSubstr("input 'x': its rank is not declared"));
  EXPECT_THAT(Refusal("(float[2] x) => (int32[2] y) { y = Relu(x) }"),
              HasSubstr("output 'y': it is declared as i32, but computed as f32"));
  EXPECT_THAT(MessageOf(ImportOnnx(ModelFile("(float[2] x) => (x) {}", 99))),
              HasSubstr("opset 99 is not supported"));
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
