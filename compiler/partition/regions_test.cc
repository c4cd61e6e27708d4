#include <algorithm>
#include <array>
#include <random>

#include "compiler/lower/evaluate.h"
#include "compiler/partition/back_ends.h"
#include "compiler/partition/partition.h"
#include "compiler/partition/region_set.h"
#include "tests/support/pass_testing.h"
#include "tests/support/random_graph.h"

namespace granary {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::array kBackEnds{kCudaBackEnd, kCpuBackEnd, kExternBackEnd};

void ExpectWellFormed(const Function& annotated, const RegionSet& set) {
  std::vector<int> memberships(annotated.nodes.size());
  for (size_t number = 0; number < set.regions().size(); ++number) {
    const Region& region = set.regions()[number];
    for (const NodeId id : region.nodes) {
      ++memberships[id];
      ASSERT_EQ(set.RegionOf(id), number);
      if (ClassOf(annotated[id].op) == OpClass::kBorder) {
        ASSERT_EQ(annotated[id].attributes.name, region.back_end);
      }
      // Every edge leads forward, so there is no cycle.
      for (const NodeId input : annotated[id].inputs) {
        ASSERT_LE(set.RegionOf(input).value_or(0), number);
        ASSERT_EQ(std::ranges::binary_search(region.inputs, input), set.RegionOf(input) != number);
      }
    }
  }
  for (NodeId id = 0; id < annotated.nodes.size(); ++id)
    ASSERT_EQ(memberships[id], ClassOf(annotated[id].op) == OpClass::kSource ? 0 : 1);
}

// Checks that each input of a call, and each result of main, is on the side that needs it.
void ExpectSidesSuit(const Function& main, const std::vector<Side>& parameters, Side results) {
  std::vector<Side> sides = parameters;
  for (const Node& node : std::span(main.nodes).subspan(sides.size())) {
    sides.push_back(node.op == Op::kField ? sides[node.inputs[0]] : SideOfResults(node));
    for (const NodeId input : node.inputs) {
      const bool is_there = sides[input] == sides.back() || sides[input] == Side::kBoth;
      ASSERT_EQ(is_there, node.op != Op::kDeviceCopy);
    }
  }
  for (const NodeId id : main.results) ASSERT_THAT(sides[id], testing::AnyOf(results, Side::kBoth));
}

void ExpectSplitKeepsResults(const Function& function, const std::vector<TensorData>& arguments,
                             std::mt19937& random) {
  const size_t odds = 3 + (random() % 8);
  const Function annotated = Annotate(function, [&](const Node& /*node*/) {
    const size_t draw = random() % odds;
    return kBackEnds[draw < kBackEnds.size() ? draw : 0];
  });
  Ok(Verify(annotated));
  RegionSet set = Ok(RegionSet::Of(annotated, kCudaBackEnd));
  ExpectWellFormed(annotated, set);
  const size_t unmerged = set.regions().size();
  set.Merge();
  ExpectWellFormed(annotated, set);
  EXPECT_LE(set.regions().size(), unmerged);

  std::vector<Side> sides(arguments.size());
  for (Side& side : sides) side = static_cast<Side>(random() % 3);
  const Module module = Partition(annotated, set, sides, Side::kDevice);
  Ok(Verify(module));
  ExpectSidesSuit(module.main, sides, Side::kDevice);

  const auto expected = Evaluate(function, arguments);
  const auto actual = Evaluate(module.main, arguments, module.functions);
  ASSERT_EQ(actual.has_value(), expected.has_value()) << MessageOf(actual) << Print(module);
  for (size_t i = 0; expected && i < expected->size(); ++i)
    EXPECT_EQ(actual->at(i).bytes.view, expected->at(i).bytes.view);
}

// Turns weights into parameters, as lifting does.
Function WithoutWeights(Function function, std::vector<TensorData>& arguments) {
  std::vector<TensorData> all;
  auto given = arguments.begin();
  for (Node& node : function.nodes) {
    if (node.op == Op::kParameter) all.push_back(*given++);
    if (node.op != Op::kWeight) continue;
    all.push_back(node.data);
    node = {Op::kParameter, {}, {node.info.dtype, node.info.shape}, {}, {}, {}, node.info};
  }
  arguments = std::move(all);
  return function;
}

TEST(Regions, StayAcyclicAndKeepResultsOnRandomGraphs) {
  for (uint32_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    auto [function, arguments] = MakeRandomGraph(seed);
    function = WithoutWeights(function, arguments);
    ExpectSplitKeepsResults(function, arguments, random);
  }
}

TEST(Regions, KeepEffectsBeforeWhatTheyGuard) {
  for (uint32_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const Function function = MakeDynamicRandomGraph(seed);
    ExpectSplitKeepsResults(function, RandomArguments(function, seed), random);
  }
}

// The operators of each merged region, if only sin runs on the CPU.
std::vector<std::string> MergedRegions(const std::string& body) {
  const Function annotated =
      Annotate(Parse("%x = parameter {dtype=f32, shape=[2]}" + body),
               [](const Node& node) { return node.op == Op::kSin ? kCpuBackEnd : kCudaBackEnd; });
  RegionSet set = Ok(RegionSet::Of(annotated, kCudaBackEnd));
  set.Merge();
  std::vector<std::string> texts;
  for (const Region& region : set.regions()) {
    std::string text =
        Format("{} {}>{}:", region.back_end, region.inputs.size(), region.outputs.size());
    for (const NodeId id : region.nodes) {
      if (ClassOf(annotated[id].op) != OpClass::kBorder)
        text += Format(" {}", Name(annotated[id].op));
    }
    texts.push_back(text);
  }
  return texts;
}

TEST(Regions, MergeUnlessThatWouldMakeACycle) {
  EXPECT_THAT(MergedRegions("%a = exp %x  %b = neg %a  %c = add %a, %b  return %c"),
              ElementsAre("cuda 1>1: exp neg add"));
  EXPECT_THAT(MergedRegions("%a = exp %x  %b = sin %a  %c = add %a, %b  return %c"),
              ElementsAre("cuda 1>1: exp", "cpu 1>1: sin", "cuda 2>1: add"));
  // The abs could run first, but joins its user.
  EXPECT_THAT(MergedRegions("%a = abs %x  %b = sin %x  %c = add %a, %b  return %c, %b"),
              ElementsAre("cpu 1>1: sin", "cuda 2>1: abs add"));
}

TEST(Regions, RefuseAnnotationsThatDoNotFitTogether) {
  const auto message = [](const std::string& body) {
    const Function function = Parse(
        R"(%x = parameter {dtype=f32, shape=[2]}  %in = region_begin %x {name="cpu"})" + body);
    return MessageOf(RegionSet::Of(function, kCpuBackEnd));
  };
  EXPECT_THAT(message(R"(%out = region_end %in {name="cuda"} return %out)"),
              HasSubstr("is for cuda, in a region for cpu"));
  EXPECT_THAT(message("%y = add %in, %x  return %x"), HasSubstr("not annotated"));
  EXPECT_THAT(message("return %in"), HasSubstr("inside a region"));
  EXPECT_THAT(message(R"(
    %left = region_end %in {name="cpu"}     %other = region_begin %left {name="cuda"}
    %back = region_end %other {name="cuda"}  %again = region_begin %back {name="cpu"}
    %y = add %in, %again  %out = region_end %y {name="cpu"}  return %out)"),
              HasSubstr("cycle"));
}

}  // namespace
}  // namespace granary
