#include "compiler/fusion/name_extents.h"

#include <string>

#include "ir/expr/simplify.h"
#include "ir/graph/canonical.h"
#include "ir/graph/text.h"
#include "support/testing.h"

namespace granary {
namespace {

// A strided convolution whose result is added to a residual, which comes first, and flattened.
Function Block(const std::string& height, const std::string& width) {
  return Ok(ParseFunction(Format(R"(func {{
      %residual = parameter {{dtype=f32, shape=[n, floor_div({0} + 1, 2), floor_div({1} + 1, 2), 8]}}
      %x = parameter {{dtype=f32, shape=[n, {0}, {1}, 4]}}
      %w = parameter {{dtype=f32, shape=[3, 3, 4, 8]}}
      %c = conv %x, %w {{steps=[2, 2], dilations=[1, 1], before=[1, 1], after=[1, 1]}}
      %s = add %residual, %c
      %y = reshape %s {{shape=[n * floor_div({0} + 1, 2) * floor_div({1} + 1, 2), 8]}}
      return %y
    }})",
                                 height, width)));
}

TEST(NameExtents, GivesOneKernelForEveryResolution) {
  const std::string plain = CanonicalEncoding(Block("h", "w"));
  for (const std::string divisor : {"2", "8", "32"}) {
    const Function block =
        Block("floor_div(h + 5, " + divisor + ") + 1", "max(floor_div(w, " + divisor + "), m)");
    const auto [kernel, values] = NameExtents(block);
    EXPECT_EQ(CanonicalEncoding(kernel), plain);
    for (NodeId id = 0; id < block.nodes.size(); ++id) {
      Shape shape = kernel[id].info.shape;
      for (Expr& extent : shape) extent = Simplify(Substitute(extent, values));
      EXPECT_EQ(shape, block[id].info.shape);
    }
  }
}

TEST(NameExtents, LeavesWhatItsOwnNodesDerive) {
  EXPECT_EQ(Print(NameExtents(Block("h", "w")).kernel), Print(Block("h", "w")));
}

TEST(NameExtents, ShiftsVariablesSoThatNoExtentSeemsNegative) {
  const auto [kernel, values] = NameExtents(Ok(ParseFunction(R"(func {
      %x = parameter {dtype=f32, shape=[1, h, w, 8]}
      %y = max_pool %x {window=[3, 7], steps=[1, 2], dilations=[1, 1], before=[0, 0], after=[0, 0]}
      return %y
    })")));
  const Expr h = Expr::Variable("h");
  const Expr w = Expr::Variable("w");
  EXPECT_EQ(kernel.nodes.back().info.shape, (Shape{1, h, FloorDiv(w, 2), 8}));
  EXPECT_EQ(values, (Bindings{{"h", Simplify(h - 2)}, {"w", Simplify(w - 5)}}));
}

TEST(NameExtents, NamesNothingThatMayBeNegative) {
  const Function kernel = Ok(ParseFunction(R"(func {
      %y = integers {values=[floor_div(n, 2) - 7]}
      return %y
    })"));
  EXPECT_EQ(Print(NameExtents(kernel).kernel), Print(kernel));
}

}  // namespace
}  // namespace granary
