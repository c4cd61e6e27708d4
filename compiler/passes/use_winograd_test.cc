#include "compiler/passes/use_winograd.h"

#include <algorithm>
#include <array>
#include <optional>
#include <random>
#include <string>

#include "compiler/lower/evaluate.h"
#include "compiler/passes/rewriter.h"
#include "ir/graph/extents.h"
#include "tests/support/pass_testing.h"
#include "tests/support/random_graph.h"
#include "tools/model_io/compare.h"

namespace granary {
namespace {

// The side of its tiles, or 0 if it convolves directly.
int64_t TileSide(const Function& function) {
  const auto tiles = std::ranges::find(function.nodes, Op::kIntoTiles, &Node::op);
  return tiles == function.nodes.end() ? 0 : tiles->info.shape[0].value().integer;
}

int64_t SideFor(std::string_view image, std::string_view filter, std::string_view steps = "1, 1") {
  return TileSide(UseWinograd(Parse(Format(R"(
      %x = parameter {{dtype=f32, shape=[{}]}}
      %w = {}
      %y = conv %x, %w {{steps=[{}], dilations=[1, 1], before=[1, 1], after=[1, 1], groups=1}}
      return %y)",
                                           image, filter, steps))));
}

TEST(UseWinograd, TakesLargerTilesWhereMorePixelsShareTheFilter) {
  EXPECT_EQ(SideFor("1, 56, 56, 64", "weight f32[3, 3, 64, 64]"), 6);
  EXPECT_EQ(SideFor("1, 10, 10, 256", "weight f32[3, 3, 256, 256]"), 4);
  EXPECT_EQ(SideFor("1, 2, 2, 256", "weight f32[3, 3, 256, 256]"), 0);
}

TEST(UseWinograd, TakesSymbolicImagesToHaveTypicalSizes) {
  EXPECT_EQ(SideFor("n, h, w, 64", "weight f32[3, 3, 64, 64]"), 6);
  EXPECT_EQ(SideFor("n, floor_div(h, 256), floor_div(w, 256), 256", "weight f32[3, 3, 256, 256]"),
            0);
}

TEST(UseWinograd, LeavesWhatItCannotSpeedUp) {
  EXPECT_EQ(SideFor("1, 56, 56, 3", "weight f32[3, 3, 3, 64]"), 0);
  EXPECT_EQ(SideFor("1, 56, 56, 64", "weight f32[3, 3, 64, 64]", "2, 2"), 0);
  EXPECT_EQ(SideFor("1, 56, 56, 64", "weight f32[5, 5, 64, 64]"), 0);
  EXPECT_EQ(SideFor("1, 56, 56, 64", "parameter {dtype=f32, shape=[3, 3, 64, 64]}"), 0);
}

TEST(UseWinograd, LeavesAnImageWhoseTilesWouldBeAboveTheLimit) {
  EXPECT_EQ(SideFor("1, 100000, 100000, 64", "weight f32[3, 3, 64, 64]"), 0);
}

TEST(UseWinograd, AgreesWithTheDirectConvolutionAtEveryEdge) {
  for (uint32_t seed = 0; seed < 48; ++seed) {
    std::mt19937 random(seed);
    const int64_t batch = 1 + (seed % 2);
    const auto extent = [&] { return static_cast<int64_t>(3 + (random() % 9)); };
    const auto pad = [&] { return random() % 3; };
    const std::vector<int64_t> shape{batch, extent(), extent(), 3};
    Function direct =
        Parse(Format(R"(
        %x = parameter {{dtype=f32, shape=[{}]}}
        %w = weight f32[3, 3, 3, 5]
        %y = conv %x, %w {{steps=[1, 1], dilations=[1, 1], before=[{}, {}], after=[{}, {}], groups=1}}
        return %y)",
                     seed < 24 ? Join(shape, ", ") : "n, h, w, 3", pad(), pad(), pad(), pad()));
    SCOPED_TRACE(Print(direct));
    direct.nodes[1].data = RandomFloats(direct.nodes[1].data.shape, random);
    const std::array images{RandomFloats(shape, random)};
    const int64_t step = seed % 4 < 2 ? 2 : 4;
    const Function tiled = Rewriter::Apply(direct, [&](Rewriter& graph, const Node& node) {
      return node.op == Op::kConv ? std::optional(ConvolveInTiles(graph, node, step))
                                  : std::nullopt;
    });
    Ok(Verify(tiled));
    EXPECT_EQ(TileSide(tiled), step + 2);
    Ok(Compare(Ok(Evaluate(tiled, images))[0], Ok(Evaluate(direct, images))[0], 1e-5));
  }
}

}  // namespace
}  // namespace granary
