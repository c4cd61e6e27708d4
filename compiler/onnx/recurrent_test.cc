// Tests what ONNX's own cases do not cover. Expected values without a derivation are ONNX
// Runtime's.
#include <algorithm>
#include <string>
#include <string_view>

#include "compiler/onnx/import.h"
#include "compiler/onnx/testing.h"
#include "support/file.h"
#include "support/testing.h"

namespace granary {
namespace {

using testing::HasSubstr;

// Three steps of two sequences, with one hidden unit.
std::string Layer(std::string_view weights, std::string_view nodes) {
  return Y(21, With("float[3,2,1] x = {1, -1, 0.5, 2, -2, 0.25}, int32[2] n = {3, 2}", weights),
           nodes);
}

constexpr std::string_view kRnn =
    "float[2,1,1] w = {0.5, -0.7}, float[2,1,1] r = {0.9, 0.3}, "
    "float[2,2] b = {0.1, 0.2, -0.3, 0.4}, float[2,2,1] h = {0.1, 0.2, 0.3, 0.4}";
constexpr std::string_view kGru =
    "float[1,3,1] w = {0.5, -0.7, 0.2}, float[1,3,1] r = {0.9, 0.3, -0.8}, "
    "float[1,6] b = {0.1, 0.2, -0.3, 0.4, 0.5, 0.6}";
constexpr std::string_view kLstm =
    "float[1,4,1] w = {0.5, -0.7, 0.2, 1.5}, float[1,4,1] r = {0.9, 0.3, -0.8, 0.6}, "
    "float[1,2,1] c = {2, -3}, float[1,3] p = {0.3, -0.4, 0.5}";

TEST(Recurrent, AShortSequenceEndsEarlyAndRunsBackwardFromItsOwnEnd) {
  EXPECT_EQ(Layer(kRnn, R"(y = RNN<direction="bidirectional">(x, w, r, b, n, h))"),
            "f32[3,2,2,1] 0.7114 -0.02 -0.5315 0.5018 0.8307 0.857 0.02604 -0.8275 "
            "0.04756 0 0.9201 0");
  EXPECT_EQ(Layer(kRnn, R"(all, y = RNN<direction="bidirectional">(x, w, r, b, n, h))"),
            "f32[2,2,1] 0.04756 0.857 -0.5315 0.5018");
  EXPECT_EQ(Layer(kLstm, R"(all, h, y = LSTM(x, w, r, "", n, "", c))"),
            "f32[1,2,1] 0.0742 -0.6015");
}

TEST(Recurrent, AnEmptySequenceEndsWithStatesOfZero) {
  EXPECT_EQ(Layer(With(kRnn, "int32[2] none = {0, 1}"),
                  R"(all, y = RNN<direction="bidirectional">(x, w, r, b, none, h))"),
            "f32[2,2,1] 0 -0.02 0 0.7259");
}

TEST(Recurrent, ALengthBeyondTheStepsIsAnError) {
  for (const int length : {-1, 4}) {
    EXPECT_THAT(
        Layer(With(kGru, Format("int32[2] bad = {{1, {}}}", length)), "y = GRU(x, w, r, b, bad)"),
        HasSubstr("out of range"));
  }
}

TEST(Recurrent, ActivationsTakeTheirParametersInOrder) {
  // 2 tanh(0.25 * -1), and 0.5 * -1.
  EXPECT_EQ(Y(21, "float[1,1,1] x = {-1}, float[2,1,1] w = {1, 1}",
              R"(y = RNN<direction="bidirectional", activations=["LeakyRelu", "ScaledTanh"],
                         activation_alpha=[0.5, 2.0], activation_beta=[0.25]>(x, w, w))"),
            "f32[1,2,1,1] -0.5 -0.4898");
}

TEST(Recurrent, ActivationsHaveTheStandardsFormulasAndDefaults) {
  const auto activate = [](std::string_view name) {
    return Y(21, "float[1,2,1] x = {-1, 1}, float[1,1,1] w = {1}",
             Format(R"(y = RNN<activations=["{}"]>(x, w, w))", name));
  };
  EXPECT_EQ(activate("Elu"), "f32[1,1,2,1] -0.6321 1");
  EXPECT_EQ(activate("HardSigmoid"), "f32[1,1,2,1] 0.3 0.7");
  EXPECT_EQ(activate("LeakyRelu"), "f32[1,1,2,1] -0.01 1");
  EXPECT_EQ(activate("Softplus"), "f32[1,1,2,1] 0.3133 1.313");
  EXPECT_EQ(activate("Softsign"), "f32[1,1,2,1] -0.5 0.5");
  EXPECT_EQ(activate("ThresholdedRelu"), "f32[1,1,2,1] 0 1");
}

TEST(Recurrent, GruResetsBeforeOrAfterItsProduct) {
  EXPECT_EQ(Layer(kGru, "all, y = GRU(x, w, r, b)"), "f32[1,2,1] -0.05594 0.1851");
  EXPECT_EQ(Layer(kGru, "all, y = GRU<linear_before_reset=1>(x, w, r, b)"),
            "f32[1,2,1] -0.1004 0.06616");
  EXPECT_EQ(Layer(kGru, R"(all, y = GRU<direction="reverse">(x, w, r, b))"),
            "f32[1,2,1] 0.1789 0.094");
}

TEST(Recurrent, LstmClipsAndCouplesItsGates) {
  const auto last = [](std::string_view attribute) {
    return Layer(kLstm, Format(R"(all, y = LSTM<{}>(x, w, r, "", "", "", c, p))", attribute));
  };
  EXPECT_EQ(last("hidden_size=1"), "f32[1,2,1] 0.5341 0.1341");
  EXPECT_EQ(last("clip=0.5"), "f32[1,2,1] 0.246 -0.0466");
  EXPECT_EQ(last("input_forget=1"), "f32[1,2,1] 0.1327 -0.2978");
}

TEST(Recurrent, InputsAreProjectedBeforeTheScan) {
  const auto path = NewTestFolder() / "model.onnxtxt";
  Ok(WriteFile(path, R"(<ir_version: 10, opset_import: ["" : 21]>
      g (float[steps,batch,3] x, float[1,8,3] w, float[1,8,2] r) => (y) { y = LSTM(x, w, r) })"));
  const Function function = Ok(ImportOnnx(path)).function;
  const auto scan = std::ranges::find(function.nodes, Op::kScan, &Node::op);
  ASSERT_NE(scan, function.nodes.end());
  EXPECT_EQ(std::ranges::count(function.nodes, Op::kMatMul, &Node::op), 1);
  EXPECT_EQ(std::ranges::count(scan->bodies.at(0)->nodes, Op::kMatMul, &Node::op), 1);
}

TEST(Recurrent, RefusesWhatDoesNotFit) {
  EXPECT_THAT(Layer(kGru, "y = GRU<hidden_size=2>(x, w, r)"), HasSubstr("hidden_size"));
  EXPECT_THAT(Layer(kGru, "y = LSTM(x, w, r)"), HasSubstr("(LSTM): "));
  EXPECT_THAT(Layer(kGru, R"(y = GRU<activations=["Tanh"]>(x, w, r))"),
              HasSubstr("1 activations instead of 2"));
  EXPECT_THAT(Layer(kGru, R"(y = GRU<activations=["Tanh", "Cube"]>(x, w, r))"),
              HasSubstr("'Cube' is not supported"));
}

}  // namespace
}  // namespace granary
