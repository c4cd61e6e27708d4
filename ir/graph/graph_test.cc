#include "ir/graph/graph.h"

#include <algorithm>
#include <random>
#include <set>

#include "ir/graph/canonical.h"
#include "ir/graph/text.h"
#include "ir/text/testing.h"

namespace granary {
namespace {

using testing::HasSubstr;

// Uses every attribute but `index`.
constexpr const char* kNetwork = R"(func {
  %x = parameter {dtype=f32, shape=[n, m + 8, 4]} "a \22quoted\22 name\0a"
  %filter = weight f32[3, 2, 6]
  %fill = constant f32[] [-inf]
  %rows = constant i64[2] [0, -1]
  %conv = conv %x, %filter {steps=[1], dilations=[2], before=[1], after=[3], groups=2}
  %pool = max_pool %conv {window=[2], steps=[2], dilations=[1], before=[0], after=[0]}
  %norm = layer_norm %pool {axis=2, epsilon=1e-05}
  %keys = transpose %pool {axes=[0, 2, 1]}
  %mix = attention %norm, %keys, %pool {zeroes_nan=true}
  %flat = reshape %x {shape=[n * m + n * 8, 4]}
  %cut = slice %flat {starts=[1, 3], steps=[1, -1], shape=[n, 4]}
  %pad = pad %cut, %fill {before=[0, 1], after=[m, 0]}
  %some = gather %pad, %rows {axis=1}
  %half = cast %some {dtype=f16}
  return %mix, %half
})";

constexpr const char* kModule = R"(func {
  %0 = parameter {dtype=f32, shape=[n, 2]} "x" : f32[n, 2]
  %1 = is_nan %0 : bool[n, 2]
  return %0, %1
}
func {
  %0 = constant u8[2] [0, 255] : u8[2]
  return %0
}
func {
  %0 = parameter {dtype=f32, shape=[n, 2]} : f32[n, 2]
  %1 = call %0 : (f32[n, 2], bool[n, 2])
  %2 = field %1 {index=1} : bool[n, 2]
  %3 = call {index=1} : u8[2]
  return %2, %3
}
)";

// The parameters keep their order, since that is part of the structure.
Function Reordered(const Function& function, std::mt19937& random) {
  Function reordered;
  std::map<NodeId, NodeId> new_ids;
  while (new_ids.size() < function.nodes.size()) {
    const NodeId id = random() % function.nodes.size();
    Node node = function[id];
    std::vector<NodeId> earlier = node.inputs;
    if (node.op == Op::kParameter) {
      earlier = function.Parameters();
      std::erase_if(earlier, [&](NodeId other) { return other >= id; });
    }
    const auto is_placed = [&](NodeId other) { return new_ids.contains(other); };
    if (is_placed(id) || !std::ranges::all_of(earlier, is_placed)) continue;
    for (NodeId& input : node.inputs) input = new_ids[input];
    node.origin = Format("layer{}", random());
    new_ids[id] = Ok(reordered.Add(node));
  }
  for (const NodeId result : function.results) reordered.results.push_back(new_ids[result]);
  return reordered;
}

Function WithVariables(const Function& function, const Bindings& names) {
  Function renamed{.results = function.results};
  for (Node node : function.nodes) {
    Attributes::ForEachField([&]<typename T>(std::string_view, T Attributes::* field) {
      if constexpr (std::is_same_v<T, std::vector<Expr>>) {
        for (Expr& value : node.attributes.*field) value = Substitute(value, names);
      }
    });
    Ok(renamed.Add(node));
  }
  return renamed;
}

StructuralHash HashOf(const Function& function) {
  return StructuralHash::Of(CanonicalEncoding(function));
}

TEST(OpTable, EveryNameRoundTrips) {
  for (const OpInfo& row : AllOps()) EXPECT_EQ(OpNamed(Name(row.key)), row.key) << row.name;
  EXPECT_EQ(OpNamed(""), std::nullopt);
}

TEST(GraphText, FunctionsRoundTripAndSurviveMutation) {
  const Function function = Ok(ParseFunction(kNetwork));
  const Function again = Ok(ParseFunction(Print(function)));
  for (NodeId id = 0; id < function.nodes.size(); ++id) {
    EXPECT_TRUE(again[id].attributes == function[id].attributes) << id;
    EXPECT_EQ(again[id].data.bytes.view, function[id].data.bytes.view);
  }
  EXPECT_EQ(again[0].origin, "a \"quoted\" name\n");
  ExpectRobustRoundTrip(Print(function), ParseFunction);
}

TEST(GraphText, ModulesRoundTripAndSurviveMutation) { ExpectRobustRoundTrip(kModule, ParseModule); }

TEST(GraphText, SaysWhatIsWrong) {
  for (const auto& [body, message] : std::vector<std::pair<std::string, std::string>>{
           {"%a = neg %a", "expected an earlier value"},
           {"%a = weight f32[] %a = neg %a", "expected a new value"},
           {"%a = weight f32[2] : f32[3]", "%a is f32[2]"},
           {"%a = weight f32[1000000, 1000000]", "too large"},
           {"%a = constant f32[2] [1]", "do not fill f32[2]"},
           {"%a = iota {size=[2]}", "no attribute 'size'"},
           {"%a = weight f32[] : " + Repeat("(", 100000), "nested too deeply"},
           {"%a = weight f32[] return %a, %a } func { %a = call {} %b = neg %a", "is no tensor"},
           {"return } func { %a = call return %a, %a } func { %a = call {index=1}", "nests tuples"},
           {"return } func { %a = weight f32[] %b = call %a", "arguments do not suit"},
       }) {
    EXPECT_THAT(MessageOf(ParseModule("func { " + body + " return }")), HasSubstr(message));
  }
}

TEST(VerifyGraph, ChecksOrderAndInfos) {
  const auto after = [](auto damage) {
    Module module = Ok(ParseModule(kModule));
    damage(module);
    return MessageOf(Verify(module));
  };
  EXPECT_EQ(after([](Module&) {}), "(no error)");
  EXPECT_EQ(after([](Module& module) { module.main.nodes[2].inputs = {2}; }),
            "%2: input %2 does not come before its use");
  EXPECT_EQ(after([](Module& module) { module.main.results = {4}; }), "result %4 does not exist");
  EXPECT_EQ(after([](Module& module) { module.functions[0].nodes[1].info.dtype = DType::kU8; }),
            "function 0: %1 is bool[n, 2], not u8[n, 2]");
  EXPECT_EQ(after([](Module& module) { module.functions[1].nodes[0] = module.main[3]; }),
            "function 1: %0: there is no function 1");
}

TEST(SymbolicVariables, ComeOnceInOrderOfAppearance) {
  EXPECT_THAT(SymbolicVariables(Ok(ParseFunction(kNetwork)).Signature()),
              testing::ElementsAre("n", "m"));
}

TEST(CanonicalEncoding, IgnoresNamesOrderWeightsAndDeadNodes) {
  const Function function = Ok(ParseFunction(kNetwork));
  const std::string encoding = CanonicalEncoding(function);
  EXPECT_EQ(CanonicalEncoding(Ok(ParseFunction(encoding))), encoding);

  std::mt19937 random(1);
  std::vector<std::string> names{"m", "n", "s0", "s1", "batch"};
  for (int round = 0; round < 100; ++round) {
    std::ranges::shuffle(names, random);
    Function other =
        WithVariables(function, {{"n", Expr::Variable(names[0])}, {"m", Expr::Variable(names[1])}});
    other.nodes[1].data = TensorData::Of(DType::kF32, {3, 2, 6}, std::vector<float>(36, round));
    Ok(other.Add({.op = Op::kCopy, .inputs = {static_cast<NodeId>(round % other.nodes.size())}}));
    other = Reordered(other, random);
    ASSERT_EQ(CanonicalEncoding(other), encoding);
    ASSERT_EQ(HashOf(other), HashOf(function));
  }
}

TEST(CanonicalEncoding, IgnoresTheNamesOfVariablesThatFirstMeetInOneExtent) {
  for (const std::string_view shape : {"a + b * 2 + c * 3", "a * b * c, b", "a + b * c, a + c",
                                       "max(a, b) * c, c + b", "a * b + a * c * 2"}) {
    const Function function = Ok(ParseFunction(
        Format("func {{ %x = parameter {{dtype=f32, shape=[{}]}} return %x }}", shape)));
    std::vector<std::string> names{"a", "b", "c"};
    while (std::ranges::next_permutation(names).found) {
      const Function other = WithVariables(function, {{"a", Expr::Variable(names[0])},
                                                      {"b", Expr::Variable(names[1])},
                                                      {"c", Expr::Variable(names[2])}});
      ASSERT_EQ(CanonicalEncoding(other), CanonicalEncoding(function));
    }
  }
}

TEST(StructuralHash, ChangesWithEveryPartOfTheStructure) {
  std::set<StructuralHash> seen{HashOf(Ok(ParseFunction(kNetwork)))};
  for (const auto& [from, into] : std::vector<std::pair<std::string, std::string>>{
           {"max_pool", "sum_pool"},
           {"f16", "bf16"},
           {"i64[2]", "i32[2]"},
           {"[3, 2, 6]", "[3, 2, 8]"},
           {"[-inf]", "[0]"},
           {"[-inf]", "[-0]"},
           {"constant f32[] [-inf]", "weight f32[]"},
           {"[0, -1]", "[-1, 0]"},
           {"after=[m, 0]", "after=[n, 0]"},
           {"before=[1], after=[3]", "before=[3], after=[1]"},
           {"dilations=[2]", "dilations=[1]"},
           {"window=[2]", "window=[3]"},
           {"steps=[1, -1]", "steps=[2, -1]"},
           {"starts=[1, 3]", "starts=[0, 3]"},
           {"axis=2", "axis=1"},
           {"1e-05", "1.0000000000000003e-05"},
           {"zeroes_nan=true", ""},
           {"%norm, %keys, %pool", "%pool, %keys, %norm"},
           {"%mix, %half", "%half, %mix"},
           {"%filter =", "%unused = parameter {dtype=f32} %filter ="},
       }) {
    std::string text = kNetwork;
    text.replace(text.find(from), from.size(), into);
    EXPECT_TRUE(seen.insert(HashOf(Ok(ParseFunction(text)))).second) << into;
  }
}

TEST(StructuralHash, HoldsEveryAttribute) {
  const Function plain = Ok(ParseFunction("func { %a = weight f32[] %b = neg %a return %b }"));
  std::set<StructuralHash> seen{HashOf(plain)};
  Attributes::ForEachField([&]<typename T>(std::string_view name, T Attributes::* field) {
    Function changed = plain;
    T& value = changed.nodes[1].attributes.*field;
    if constexpr (std::is_arithmetic_v<T>) {
      value = !value;
    } else {
      value = T{typename T::value_type{}};
    }
    EXPECT_TRUE(seen.insert(HashOf(changed)).second) << name;
  });
}

}  // namespace
}  // namespace granary
