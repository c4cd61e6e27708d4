// Tests what --state and --last-position make of a model. tests/packages/state_test.py runs them.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/lower/evaluate.h"
#include "compiler/onnx/import.h"
#include "ir/expr/text.h"
#include "ir/graph/text.h"
#include "support/testing.h"
#include "tests/support/test_model.h"

namespace granary {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Result<ImportedModel> Import(std::string_view graph, const PortOptions& ports,
                             const BoundInputs& bound = {}) {
  const auto path = NewTestFolder() / "model.onnx";
  Ok(WriteTestModel(
      path,
      Format(R"(<ir_version: 8, opset_import: ["" : 18, "com.microsoft" : 1]> g {})", graph)));
  return ImportOnnx(path, {}, bound, {}, {}, ports);
}

TensorData Counting(const std::vector<int64_t>& shape) {
  std::vector<float> elements(*ElementCount(ToShape(shape)).AsInteger());
  for (size_t i = 0; i < elements.size(); ++i) elements[i] = static_cast<float>(i);
  return TensorData::Of(DType::kF32, shape, elements);
}

// Each tensor of the state as "input output initial-shape", with a + if it is a cache.
std::vector<std::string> StateOf(const ImportedModel& model) {
  Ok(Verify(model.function));
  const std::vector<NodeId> parameters = model.function.Parameters();
  std::vector<std::string> lines;
  for (auto back = std::ssize(model.state); back > 0; --back) {
    const StateTensor& tensor = model.state.end()[-back];
    lines.push_back(Format("{} {} {}{}", model.function[parameters.end()[-back]].origin,
                           model.output_names.end()[-back], Print(tensor.initial),
                           tensor.is_cache ? "+" : ""));
  }
  return lines;
}

constexpr std::string_view kTwoKinds = R"(
    (float[b, 2, p] in_0_key, float[b, 2, n] x, float[b, 3] in_1_sum, float[r] in_2_rest)
      => (out_1_sum, y, out_0_key, out_2_rest) {
      out_0_key = Concat<axis=2>(in_0_key, x)
      y = Neg(out_0_key)
      out_1_sum = Neg(in_1_sum)
      out_2_rest = Abs(in_2_rest) })";

TEST(State, ComesLastAndOnlyACacheIsTransposed) {
  for (const char* stars : {"*", "*_*"}) {
    const PortOptions ports{{{Format("in_{}", stars), Format("out_{}", stars)}}};
    const ImportedModel model = Ok(Import(kTwoKinds, ports));
    EXPECT_EQ(model.output_names.front(), "y");
    EXPECT_THAT(StateOf(model),
                ElementsAre("in_0_key out_0_key [0, b, 2]+", "in_1_sum out_1_sum [b, 3]",
                            "in_2_rest out_2_rest [0]"));
  }
}

TEST(State, ThatIsBroadcastAgainstAnInputStartsWithItsExtent) {
  const ImportedModel model = Ok(
      Import("(float[?, 4] x, float[?, 4] h) => (next) { next = Add(x, h) }", {{{"h", "next"}}}));
  EXPECT_THAT(StateOf(model), ElementsAre("h next [x_0, 4]"));
}

TEST(State, ThatAnOperatorFixesStartsWithThatExtent) {
  const ImportedModel model = Ok(Import(R"(
      (float[n, 4] x, float[p, width] past) => (present) { present = Concat<axis=0>(past, x) })",
                                        {{{"past", "present"}}}));
  EXPECT_THAT(StateOf(model), ElementsAre("past present [0, 4]+"));
}

TEST(State, IsACacheOnlyIfEveryStepKeepsWhatItHeld) {
  const auto state = [](std::string_view type, int wide, int narrow) {
    const std::string graph = Format(R"(({0}[2, n] x, {0}[2, p] past) => (present) {{
        wide_past = Cast<to={1}>(past)
        wide_x = Cast<to={1}>(x)
        first = Concat<axis=1>(wide_past, wide_x)
        second = Concat<axis=1>(first, wide_x)
        present = Cast<to={2}>(second) }})",
                                     type, wide, narrow);
    return StateOf(Ok(Import(graph, {{{"past", "present"}}})));
  };
  EXPECT_THAT(state("float", 1, 1), ElementsAre("past present [0, 2]+"));
  EXPECT_THAT(state("float16", 1, 10), ElementsAre("past present [0, 2]+"));
  EXPECT_THAT(state("float", 10, 1), ElementsAre("past present [2, 0]"));
  EXPECT_THAT(state("float16", 16, 10), ElementsAre("past present [2, 0]"));
}

TEST(State, ThatStacksKeysAndValuesIsACache) {
  const ImportedModel model = Ok(Import(R"(
      (float[b, n, 8] x, float[8, 24] w, float[24] bias, float[2, b, 2, p, 4] past) => (y, present) {
        y, present = com.microsoft.Attention<num_heads=2, unidirectional=1>(x, w, bias, "", past) })",
                                        {{{"past", "present"}}}));
  EXPECT_THAT(StateOf(model), ElementsAre("past present [0, 2, b, 2, 4]+"));
}

TEST(State, RefusesACacheOfFixedLength) {
  EXPECT_THAT(MessageOf(Import("(float[n] x, float[5] h) => (y) { y = Concat<axis=0>(h, x) }",
                               {{{"h", "y"}}})),
              HasSubstr("appends to axis 0 of the input 'h', so it cannot be fixed at 5"));
}

TEST(State, RefusesPortsThatCannotBePaired) {
  const auto refusal = [](const std::map<std::string, std::string>& state) {
    return MessageOf(Import(kTwoKinds, {state}));
  };
  EXPECT_THAT(refusal({{"past*", "out*"}}),
              HasSubstr("--state past*=out*: it matches no input; the model has in_0_key, x, "));
  EXPECT_THAT(refusal({{"in_*", "next_*"}}),
              HasSubstr("it matches the input 'in_0_key', but there is no output 'next_0_key'"));
  EXPECT_THAT(refusal({{"in_*", "y"}}), HasSubstr("both sides need the same number of '*'"));
  EXPECT_THAT(refusal({{"in_*", "out_*"}, {"in_0_key", "y"}}),
              HasSubstr("the input 'in_0_key' is in two pairs"));
  EXPECT_THAT(refusal({{"in_0_key", "y"}, {"x", "y"}}),
              HasSubstr("the output 'y' is in two pairs"));
  EXPECT_THAT(refusal({{"in_1_sum", "out_2_rest"}}),
              HasSubstr("the output 'out_2_rest' is f32[r], so it cannot be the input 'in_1_sum'"));
  for (const char* next : {"Concat<axis=0>(h, h)", "Cast<to=7>(h)"}) {
    EXPECT_THAT(MessageOf(Import(Format("(float[2] h) => (y) {{ y = {} }}", next), {{{"h", "y"}}})),
                HasSubstr("so it cannot be the input 'h', which is f32[2]"));
  }
  EXPECT_THAT(MessageOf(Import("(float[2] h) => (y) { y = Neg(h) }", {{{"h", "y"}}},
                               {{"h", Counting({2})}})),
              HasSubstr("input 'h': it cannot be both bound and state"));
}

TEST(State, ChecksTheMaskAndThePositionsAgainstTheCache) {
  const ImportedModel model = Ok(Import(R"(
      (float[n] x, int64[1, total] attention_mask, int64[1, n] position_ids, float[p] past)
        => (float[total] present) { present = Concat<axis=0>(past, x) })",
                                        {{{"past", "present"}}}));
  const auto run = [&](const std::vector<int64_t>& mask, const std::vector<int64_t>& positions) {
    const std::vector arguments = {Counting({2}),
                                   TensorData::Of(DType::kI64, {1, std::ssize(mask)}, mask),
                                   TensorData::Of(DType::kI64, {1, 2}, positions), Counting({3})};
    return MessageOf(Evaluate(model.function, arguments));
  };
  EXPECT_EQ(run({1, 1, 1, 1, 1}, {3, 4}), "(no error)");
  EXPECT_EQ(run({0, 1, 1, 1, 1}, {2, 3}), "(no error)");
  EXPECT_THAT(run({1, 1}, {3, 4}), HasSubstr("input 'attention_mask'"));
  EXPECT_THAT(run({1, 1, 1, 1, 1}, {0, 1}), HasSubstr("input 'position_ids'"));
}

// Returns the shapes of the function's products, also those in its bodies.
std::vector<std::string> Products(const Function& function) {
  std::vector<std::string> shapes;
  for (const Node& node : function.nodes) {
    if (node.op == Op::kMatMul) shapes.push_back(Print(node.info.shape));
    for (const auto& body : node.bodies) shapes.append_range(Products(*body));
  }
  return shapes;
}

TEST(LastPosition, IsAllThatIsComputedUnlessSomethingElseNeedsTheOthers) {
  constexpr std::string_view kGraph = R"(
      (float[b, n, 4] x, bool c, float[4, 5] w_a, float[5, 6] w_b) => (hidden, logits) {
        hidden = MatMul(x, w_a)
        logits = If(c) <
          then_branch = one () => (r) { t = MatMul(hidden, w_b)  r = Softmax(t) },
          else_branch = other () => (r) { t = MatMul(hidden, w_b)  r = Softmax<axis=1>(t) }> })";
  const Function whole = Ok(Import(kGraph, {})).function;
  const Function last = Ok(Import(kGraph, {.last_position = {"logits"}})).function;
  Ok(Verify(last));
  EXPECT_THAT(Products(last), ElementsAre("[b, n, 5]", "[b, 1, 6]", "[b, n, 6]"));
  for (const uint8_t condition : {0, 1}) {
    std::vector arguments = {Counting({1, 3, 4}),
                             TensorData::Of(DType::kBool, {}, std::vector{condition})};
    const TensorData all = Ok(Evaluate(whole, arguments))[1];
    EXPECT_EQ(Ok(Evaluate(last, arguments))[1].bytes.view,
              all.bytes.view.substr(sizeof(float) * 12));
    arguments[0] = Counting({1, 0, 4});
    EXPECT_THAT(MessageOf(Evaluate(last, arguments)), HasSubstr("--last-position"));
  }
}

TEST(LastPosition, RefusesWhatHasNone) {
  constexpr std::string_view kGraph = "(float[n] x) => (y) { y = Neg(x) }";
  EXPECT_THAT(MessageOf(Import(kGraph, {.last_position = {"z"}})),
              HasSubstr("--last-position z: the model has no such output; it has y"));
  EXPECT_THAT(MessageOf(Import(kGraph, {.last_position = {"y"}})),
              HasSubstr("--last-position y: it is f32[n], which has no positions"));
}

}  // namespace
}  // namespace granary
