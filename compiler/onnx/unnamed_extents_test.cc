// Extents that the model does not relate by name must neither make the graph's formulas grow, nor
// change what it computes.
#include <algorithm>
#include <array>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/symbolic.h"
#include "compiler/onnx/testing.h"
#include "support/testing.h"

namespace granary {
namespace {

// Repeats `text`, with a number in the place of each #, and the next one in that of each @.
std::string Each(std::string_view text, int count, std::string_view separator = ", ") {
  std::string all;
  for (int index = 0; index < count; ++index) {
    if (index > 0) all += separator;
    for (const char letter : text) {
      all += letter == '#'   ? std::to_string(index)
             : letter == '@' ? std::to_string(index + 1)
                             : std::string(1, letter);
    }
  }
  return all;
}

// Counts the nodes, and the parts of all their formulas.
int64_t TotalSize(const Function& function) {
  int64_t size = std::ssize(function.nodes);
  const auto add = [&](const Expr& expr) { size += frontend::SizeOf(expr); };
  for (const Node& node : function.nodes) {
    node.attributes.ForEachExpr(add);
    std::ranges::for_each(node.info.shape, add);
  }
  return size;
}

int64_t Count(const Function& function, Op op) {
  return std::ranges::count(function.nodes, op, &Node::op);
}

TEST(UnnamedExtents, TheGraphIsLinearInANodesInputs) {
  for (const char* node : {"y = Sum({})", "y = Max({})", "y = Mean({})", "y = Concat<axis=1>({})",
                           "s = SequenceConstruct({}) y = SequenceAt(s, at)"}) {
    const auto size = [&](int count) {
      std::string nodes = node;
      nodes.replace(nodes.find("{}"), 2, Each("x#", count));
      return TotalSize(
          Imported(Format("(int64 at, {}) => (y) {{ {} }}", Each("float[?,?] x#", count), nodes)));
    };
    EXPECT_LE(size(240), size(80) * 13 / 4) << node;
  }
}

TEST(UnnamedExtents, ManyOfThemAreJoinedInOrder) {
  constexpr int kCount = 40;
  EXPECT_EQ(Y(22, "", Format("y = Concat<axis=0>({})", Each("x#", kCount)),
              {Each("float[?] x#", kCount), Each("float[2] x# = {#, @}", kCount)}),
            Format("f32[{}] {}", 2 * kCount, Each("# @", kCount, " ")));
}

TEST(UnnamedExtents, ManyPartsOfASplitStartAtVariables) {
  const std::string nodes = Format("{}, y = Split<num_outputs=20>(x)", Each("p#", 19));
  const Function function = Imported(Format("(float[?] x) => (y) {{ {} }}", nodes));
  for (const Node& node : function.nodes) {
    for (const Expr& start : node.attributes.starts) EXPECT_EQ(start.kind(), ExprKind::kVariable);
  }
  EXPECT_EQ(Y(22, "", nodes, {"float[?] x", Format("float[40] x = {{{}}}", Each("#", 40))}),
            "f32[2] 38 39");
}

TEST(UnnamedExtents, BroadcastingAgainstOneAgainGivesTheSameExtent) {
  const Function function =
      Imported(Format("(float[?] x0, float[?] a, float[?] b) => (x20) {{ {} }}",
                      Each("t# = Add(x#, a) x@ = Mul(t#, b)", 20, " ")));
  EXPECT_EQ(Count(function, Op::kBind), 2);
}

TEST(UnnamedExtents, ThoseThatWereCheckedToBeEqualDoNotBroadcast) {
  const Function function =
      Imported("(float[?,2] a, float[?,2] b) => (y, z) { y = Concat<axis=1>(a, b) z = Add(a, b) }");
  EXPECT_EQ(Count(function, Op::kBroadcast), 0);
  EXPECT_EQ(Count(function, Op::kBind), 0);
}

TEST(UnnamedExtents, ABranchUsesOneVariableForThoseThatItChecksToBeEqual) {
  const std::string nodes = R"(y = If<then_branch = t () => (p) { p = Concat<axis=1>(a, b) },
                                     else_branch = e () => (q) { q = Concat<axis=1>(a, a) }>(c))";
  const std::string declared = "bool c, float[?,1] a, float[?,1] b";
  const Function function = Imported(Format("({}) => (y) {{ {} }}", declared, nodes));
  const Function& branch = *std::ranges::find(function.nodes, Op::kIf, &Node::op)->bodies[0];
  for (const NodeId id : std::ranges::find(branch.nodes, Op::kConcat, &Node::op)->inputs) {
    const Node& input = branch[id];
    EXPECT_TRUE(input.op != Op::kSlice || input.info == branch[input.inputs[0]].info);
  }
  const auto y = [&](int condition, std::string_view b) {
    return Y(22, "", nodes,
             {declared, Format("bool c = {{{}}}, float[2,1] a = {{1, 2}}, {}", condition, b)});
  };
  EXPECT_EQ(y(1, "float[2,1] b = {3, 4}"), "f32[2,2] 1 3 2 4");
  EXPECT_THAT(y(1, "float[1,1] b = {3}"), testing::StartsWith("fails"));
  EXPECT_EQ(y(0, "float[1,1] b = {3}"), "f32[2,2] 1 1 2 2");
}

TEST(UnnamedExtents, AMaskThatIsCutToTheScoresDoesNotBroadcastThem) {
  const Function function =
      Imported(R"((float[?] scores, float[?] mask) => (y) <int64[1] zero = {0}> {
      n = Shape(scores) cut = Slice(mask, zero, n) y = Add(scores, cut) })");
  EXPECT_EQ(function[function.results[0]].info, function[function.Parameters()[0]].info);
}

TEST(UnnamedExtents, ASliceNeedsNoClampWhereAnEarlierCheckBoundsTheAxis) {
  const Function function = Imported(R"((float[1,1,?] x) => (y)
      <int64[1] last = {-1}, int64[1] far = {9223372036854775807}, int64[1] two = {2}> {
      p = MaxPool<kernel_shape=[2], strides=[2]>(x) y = Slice(p, last, far, two) })");
  EXPECT_EQ(function[function.results[0]].info.shape, (Shape{1, 1, 1}));
}

TEST(UnnamedExtents, ABroadcastInALoopDoesNotVaryWithItsIterations) {
  EXPECT_EQ(Y(22, "int64 count = {2}", R"(y = Loop<body = g (int64 i, bool go) => (again, sum) {
                again = Identity(go) sum = Add(a, b) }>(count, ""))",
              {"float[?] a, float[?] b", "float[1] a = {10}, float[2] b = {1, 2}"}),
            "f32[2,2] 11 12 11 12");
}

TEST(UnnamedExtents, RandomGraphsAgreeWithFixedOnes) {
  constexpr int kInputs = 4;
  constexpr int kNodes = 5;
  constexpr std::array kOperators = {"Add",   "Sub", "Max", "Concat<axis=0>", "Concat<axis=1>",
                                     "MatMul"};
  std::mt19937 random(1);
  int values = 0;
  for (int round = 0; round < 300; ++round) {
    // Every node is an input of the last one, or a run could omit it with its checks.
    std::string nodes;
    for (int id = kInputs; id < kInputs + kNodes; ++id) {
      const std::array operands = {id - 1, static_cast<int>(random() % id)};
      const size_t first = random() % 2;
      nodes += Format("x{} = {}(x{}, x{}) ", id, kOperators[random() % kOperators.size()],
                      operands[first], operands[1 - first]);
    }
    nodes += Format("y = Identity(x{})", kInputs + kNodes - 1);
    const int usual = std::array{0, 2, 2, 3}[random() % 4];
    std::vector<std::string> types;
    std::vector<std::string> inputs;
    for (int id = 0; id < kInputs; ++id) {
      const int rows = random() % 3 == 0 ? usual : 1;
      const int columns = random() % 3 == 0 ? usual : 1;
      types.push_back(Format("float[{},{}] x{}", rows, columns, id));
      inputs.push_back(
          Format("{} = {{{}}}", types.back(), Each(Format("{}#", id), rows * columns)));
    }
    const std::string fixed = Y(22, "", nodes, {Join(types, ", "), Join(inputs, ", ")});
    const std::string symbolic =
        Y(22, "", nodes, {Each("float[?,?] x#", kInputs), Join(inputs, ", ")});
    if (fixed.starts_with("refused")) {
      EXPECT_THAT(symbolic, testing::HasSubstr(": ")) << nodes << "\n" << Join(types, ", ");
    } else {
      EXPECT_EQ(symbolic, fixed) << nodes << "\n" << Join(types, ", ");
      ++values;
    }
  }
  EXPECT_GT(values, 50);
}

}  // namespace
}  // namespace granary
