#include "compiler/graph/use_winograd.h"

#include <algorithm>
#include <array>
#include <random>
#include <set>
#include <string>

#include "compiler/graph/extents.h"
#include "compiler/graph/pass_testing.h"
#include "compiler/graph/random_graph.h"
#include "compiler/ops/evaluate.h"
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

TEST(UseWinograd, LeavesWhatItCannotSpeedUp) {
  EXPECT_EQ(SideFor("1, 56, 56, 3", "weight f32[3, 3, 3, 64]"), 0);
  EXPECT_EQ(SideFor("1, 56, 56, 64", "weight f32[3, 3, 64, 64]", "2, 2"), 0);
  EXPECT_EQ(SideFor("1, 56, 56, 64", "weight f32[5, 5, 64, 64]"), 0);
  EXPECT_EQ(SideFor("1, 56, 56, 64", "parameter {dtype=f32, shape=[3, 3, 64, 64]}"), 0);
}

TEST(UseWinograd, AgreesWithTheDirectConvolutionAtEveryEdge) {
  std::set<int64_t> sides;
  for (uint32_t seed = 0; seed < 6; ++seed) {
    std::mt19937 random(seed);
    const int64_t batch = 1 + (seed % 2);
    const auto extent = [&] { return 9 + (random() % 6); };
    const auto pad = [&] { return random() % 3; };
    Function direct = Parse(Format(R"(
        %x = parameter {{dtype=f32, shape=[{}, {}, {}, 67]}}
        %w = weight f32[3, 3, 67, 70]
        %y = conv %x, %w {{steps=[1, 1], dilations=[1, 1], before=[{}, {}], after=[{}, {}], groups=1}}
        return %y)",
                                   batch, extent(), extent(), pad(), pad(), pad(), pad()));
    SCOPED_TRACE(Print(direct));
    direct.nodes[1].data = RandomFloats(direct.nodes[1].data.shape, random);
    const std::array images{
        RandomFloats(StaticExtents(direct.nodes[0].info.shape).value(), random)};
    const Function tiled = UseWinograd(direct);
    Ok(Verify(tiled));
    sides.insert(TileSide(tiled));
    Ok(Compare(Ok(Evaluate(tiled, images))[0], Ok(Evaluate(direct, images))[0], 1e-5));
  }
  EXPECT_THAT(sides, testing::IsSupersetOf({4, 6}));
}

}  // namespace
}  // namespace granary
