// Operators that --extern sends to a user's own C functions.

#include "support/file.h"
#include "tests/support/fixture.h"
#include "tests/support/tensors.h"
#include "tools/model_io/compare.h"
#include "tools/model_io/npy.h"

namespace granary {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::string_view kCc = R"("$TOOLCHAIN/bin/x86_64-conda-linux-gnu-gcc")";
constexpr std::string_view kRun = "granary run out --inputs in --outputs got";

constexpr std::string_view kRelu = R"(net (float[3] x) => (float[3] y) {
  negated = Neg(x)
  rectified = Relu(negated)
  y = Add(rectified, x)
})";

class Extern : public EndToEndTest {
 protected:
  void WriteGraph(std::string_view graph) const {
    WriteModel(Format(R"(<ir_version: 8, opset_import: ["" : 18, "my.ops" : 1]> {})", graph));
  }

  // Into out/, and the functions of externs.c into externs.so.
  void CompileGraph(std::string_view graph, std::string_view flags) const {
    WriteGraph(graph);
    Compile(flags);
    Succeed(Format(R"({} -shared -fPIC -Iout "$SOURCE/tests/end_to_end/externs.c" -o externs.so)",
                   kCc));
  }

  Ended Run(const std::vector<TensorData>& inputs) const {
    Ok(MakeFolder(folder_ / "in"));
    for (size_t i = 0; i < inputs.size(); ++i)
      Ok(WriteNpy(folder_ / Format("in/input_{}.npy", i), inputs[i]));
    return Shell(Format("{} --library externs.so", kRun));
  }

  void ExpectOutputs(const std::vector<TensorData>& inputs,
                     const std::vector<TensorData>& expected) const {
    const Ended ended = Run(inputs);
    ASSERT_EQ(ended.status, 0) << ended.err;
    for (size_t i = 0; i < expected.size(); ++i)
      Ok(Compare(Ok(ReadNpy(folder_ / Format("got/output_{}.npy", i))), expected[i], 0));
  }

  void ExpectRefused(std::string_view command, int status, std::string_view cause) const {
    const Ended ended = Shell(command);
    EXPECT_EQ(ended.status, status) << command;
    EXPECT_THAT(ended.err, AllOf(HasSubstr("granary: error: "), HasSubstr(cause))) << command;
  }
};

TEST_F(Extern, TheExampleWorks) {
  EXPECT_THAT(Succeed(Format(R"(GRANARY=granary CC={} "$SOURCE/examples/extern/demo")", kCc)),
              AllOf(HasSubstr("on extern"), HasSubstr("test_data_set_0: ok"),
                    HasSubstr("test_data_set_1: ok")));
}

TEST_F(Extern, TakesThePlaceOfAStandardOperator) {
  for (const std::string_view op : {"Relu", "ai.onnx.Relu"}) {
    CompileGraph(kRelu, Format("--extern {}=sum_and_count", op));
    ExpectOutputs({Floats({3}, {1, -2, 3})}, {Floats({3}, {100, 100, 100})});
  }
}

TEST_F(Extern, InspectShowsTheRegionsAndWhy) {
  WriteGraph(kRelu);
  EXPECT_EQ(Succeed("granary inspect net.onnx --stage regions"),
            "region 0 on cpu: 3 nodes, 1 input, 1 output\n");
  EXPECT_EQ(Succeed("granary inspect net.onnx --stage regions --extern Relu=f"),
            "region 0 on cpu: 1 node, 1 input, 1 output\n"
            "region 1 on extern: 1 node, 1 input, 1 output\n"
            "  extern of \"Relu:rectified\": --extern names it\n"
            "region 2 on cpu: 1 node, 2 inputs, 1 output\n");
}

TEST_F(Extern, GetsItsAttributesByNameAndEmptyTensorsForWhatIsLeftOut) {
  CompileGraph(R"(net (float[2] x) => (int64[4, 2] y) {
    "", y = my.ops.Probe <whole = -7, real = 0.5, wholes = [1, 2], reals = [1.5, 2.5], text = "hi",
                          matrix = float[1, 2] {3, 4}> (x, "", x)
  })",
               "--extern my.ops.Probe=describe");
  EXPECT_THAT(Run({Floats({2}, {8, 9})}).err,
              HasSubstr(": in=f32[2] 8 9; in=f32[0]; in=f32[2] 8 9; out=f32[0]; out=i64[4][2]; "
                        "matrix=f32[1][2] 3 4; real=f32 0.5; reals=f32[2] 1.5 2.5; text=u8[2] h i; "
                        "whole=i64 -7; wholes=i64[2] 1 2; "));
}

TEST_F(Extern, GetsSymbolicExtentsAndFillsSeveralOutputs) {
  CompileGraph(R"(net (float[n, 2] x) => (float[n, 2] y, int64 count) <float[n, 2] sum> {
    negated = Neg(x)
    sum, count = my.ops.Sum(negated, negated)
    y = Neg(sum)
  })",
               "--extern Sum=sum_and_count");
  ExpectOutputs({Floats({1, 2}, {1, 2})}, {Floats({1, 2}, {-98, -96}), Integers({}, {2})});
  ExpectOutputs({Floats({2, 2}, {1, 2, 3, 4})},
                {Floats({2, 2}, {-98, -96, -94, -92}), Integers({}, {4})});
  ExpectOutputs({Floats({0, 2}, {})}, {Floats({0, 2}, {}), Integers({}, {0})});
}

TEST_F(Extern, RunsOnConstantsAndInsideALoop) {
  CompileGraph(R"(net (float[2] x, int64 trips) => (float[2] y) <float[2] k = {1, 2}> {
    step = Relu(k)
    y = Loop <body = body (int64 i, bool go, float[2] before) => (bool on, float[2] after) {
      on = Identity(go)
      raised = Relu(before)
      after = Add(raised, step)
    }> (trips, "", x)
  })",
               "--extern Relu=sum_and_count");
  ExpectOutputs({Floats({2}, {0, 10}), Integers({}, {3})}, {Floats({2}, {603, 616})});
}

TEST_F(Extern, IsCalledEvenIfNothingUsesItsOutput) {
  CompileGraph("net (float[1] x) => (float[1] y) { unused = Relu(x) y = Neg(x) }",
               "--extern Relu=sum_and_count");
  ExpectOutputs({Floats({1}, {5})}, {Floats({1}, {-5})});
  EXPECT_THAT(Run({Floats({1}, {-500})}).err, HasSubstr("a sum is negative"));
}

TEST_F(Extern, ItsMessageComesBackWithAStatusAndTheContextStaysUsable) {
  CompileGraph(kRelu, "--extern Relu=sum_and_count");
  Ok(WriteFile(folder_ / "main.c", R"(#include <stdio.h>
    #include "net.h"
    int main(void) {
      float x[3] = {0, 500, 0}, y[3];
      GranaryTensor input = net_input(0)->tensor, output = net_output(0)->tensor;
      input.data = x, output.data = y;
      GranaryModel* model;
      GranaryContext* context;
      GranaryError error;
      if (net_load("out/net.weights", &model, 0) || net_create_context(model, 0, &context, 0))
        return 1;
      if (net_run(context, &input, 1, &output, 1, &error) != GRANARY_EXTERN_FAILED) return 2;
      x[1] = 5;
      if (net_run(context, &input, 1, &output, 1, 0)) return 3;
      printf("%s, then %g", error.message, y[1]);
    })"));
  for (const std::string_view library : {"out/libnet.a", "out/libnet.so"}) {
    EXPECT_THAT(Succeed(Format(
                    R"({} -Iout main.c "$SOURCE/tests/end_to_end/externs.c" {} -lm -pthread -o main
                          LD_LIBRARY_PATH=out ./main)",
                    kCc, library)),
                AllOf(HasSubstr("sum_and_count failed in "), HasSubstr("rectified"),
                      HasSubstr(": a sum is negative, then 100")));
  }
}

TEST_F(Extern, AMissingSymbolIsNamed) {
  CompileGraph(kRelu, "--extern Relu=absent");
  EXPECT_THAT(Succeed("cat out/net.h"), HasSubstr("as a GranaryExtern: absent\n"));
  ExpectRefused(kRun, 1, "undefined symbol: absent; --library FILE");
  ExpectRefused(Format("{} --library externs.so", kRun), 1, "undefined symbol: absent");
  ExpectRefused(Format("{} --library nowhere.so", kRun), 1, "nowhere.so");

  const Ended link = Shell(Format(R"(echo 'int main(void) {{ return !net_input(0); }}' >main.c
    {} -include out/net.h main.c out/libnet.a -lm -pthread)",
                                  kCc));
  EXPECT_NE(link.status, 0);
  EXPECT_THAT(link.err, HasSubstr("undefined reference to `absent'"));
}

TEST_F(Extern, ABadFlagIsRefused) {
  WriteGraph(kRelu);
  const auto expect = [&](std::string_view value, int status, std::string_view cause) {
    ExpectRefused(Format("granary compile net.onnx -o out --extern {}", value), status, cause);
  };
  for (const std::string_view value : {"Relu", "Relu=", "=f", "Relu:f"})
    expect(value, 2, Format("'{}' is not OP=SYMBOL", value));
  expect("Relu=f --extern Relu=g", 2, "'Relu' has two values");
  for (const std::string_view op : {"relu", "Gelu", "my.ops.Relu", "Relu "})
    expect(Format("'{}=f'", op), 1, Format("--extern {}: the model has no such operator", op));
  for (const std::string_view symbol : {"1st", "ns::f", "f()", " f", "f,Neg=g"})
    expect(Format("'Relu={}'", symbol), 1, Format("\"{}\" is not a C identifier", symbol));
  for (const std::string_view symbol : {"net_run", "granary_f"})
    expect(Format("Relu={}", symbol), 1, Format("'{}' starts like one that", symbol));
  EXPECT_FALSE(std::filesystem::exists(folder_ / "out/libnet.a"));
}

TEST_F(Extern, ANodeThatCannotBeCalledIsRefused) {
  const auto expect = [&](std::string_view declared, std::string_view attributes,
                          std::string_view cause) {
    WriteGraph(Format("net (float[n] x) => (float[n] y) {} {{ t = my.ops.F {} (x) y = Neg(t) }}",
                      declared, attributes));
    ExpectRefused("granary compile net.onnx -o out --extern F=f", 1, cause);
  };
  expect("", "", "output 't' are unknown; give them after the symbol");
  expect("<float[m] t>", "", "axis 0 of its output 't' must be a number, or a dimension of an");
  expect("<float[n] t>", R"(<words = ["a", "b"]>)", "attribute 'words': only numbers");
}

TEST_F(Extern, TheFlagMayGiveTheOutputsTypes) {
  WriteGraph("net (float[n, 3] x, int64[m] k) => (a, b, c) { a, b, c = my.ops.F(x, k) }");
  const std::string header =
      Compile("--extern 'F=f:like(input1), u8(input0), f16[2 * input0.0, m, input0.1 + 1]'")
          .files.at("net.h");
  EXPECT_THAT(header, AllOf(HasSubstr(R"("a" i64[m])"), HasSubstr(R"("b" u8[n, 3])"),
                            HasSubstr(R"("c" f16[n * 2, m, 4])"), HasSubstr("GranaryExtern: f\n")));
  for (const auto& [types, cause] :
       std::map<std::string, std::string>{{"like(input0)", "it has 3 outputs, but"},
                                          {"like(input2)", "the node has no input2"},
                                          {"f32[input0.2]", "input0.2 is neither an axis"},
                                          {"float[3]", "expected"},
                                          {"f32[-1], f32[1], f32[1]", "-1"},
                                          {"", "expected"}}) {
    ExpectRefused(Format("granary compile net.onnx -o out --extern 'F=f:{}'", types), 1, cause);
  }
}

TEST_F(Extern, AManifestsEntryNamesItsOwn) {
  WriteGraph(kRelu);
  Ok(WriteFile(folder_ / "list.json", R"({"version": 1, "models": [
    {"path": "net.onnx", "output": "own", "extern": {"Relu": "f", "Neg": "g"}},
    {"path": "net.onnx", "output": "common"}]})"));
  Succeed("granary batch list.json -o many --extern Relu=h");
  EXPECT_THAT(Differences(Compile("--extern Relu=f --extern Neg=g").files, FilesIn("many/own")),
              IsEmpty());
  EXPECT_THAT(Differences(Compile("--extern Relu=h").files, FilesIn("many/common")), IsEmpty());
}

}  // namespace
}  // namespace granary
