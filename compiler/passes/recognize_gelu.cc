#include "compiler/passes/recognize_gelu.h"

#include <numbers>
#include <optional>
#include <utility>

#include "compiler/passes/patterns.h"
#include "compiler/passes/rewriter.h"

namespace granary {
namespace {

constexpr double kErfScale = 1 / std::numbers::sqrt2;
constexpr double kTanhScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kCubeScale = 0.044715;

// Matches factor * a * b in any association, and returns a and b.
std::optional<std::pair<NodeId, NodeId>> MatchScaledProduct(const Rewriter& graph, const Node& node,
                                                            double factor) {
  if (const auto product = MatchScaled(graph, node, factor)) {
    if (graph[*product].op != Op::kMul) return std::nullopt;
    return std::pair(graph[*product].inputs[0], graph[*product].inputs[1]);
  }
  for (const auto& [scaled, other] : BothOrders(node, Op::kMul)) {
    if (const auto plain = MatchScaled(graph, graph[scaled], factor)) {
      return std::pair(*plain, other);
    }
  }
  return std::nullopt;
}

// kTanhScale * (x + kCubeScale * x^3)
bool IsExpandedCubic(const Rewriter& graph, const Node& node, NodeId x) {
  const std::optional<NodeId> sum = MatchScaled(graph, node, kTanhScale);
  if (!sum) return false;
  for (const auto& [linear, cubic] : BothOrders(graph[*sum], Op::kAdd)) {
    const std::optional<NodeId> cube = MatchScaled(graph, graph[cubic], kCubeScale);
    if (linear == x && cube && MatchCube(graph, graph[*cube]) == x) return true;
  }
  return false;
}

// kTanhScale * x * (1 + kCubeScale * x * x)
bool IsFactoredCubic(const Rewriter& graph, const Node& node, NodeId x) {
  const auto factors = MatchScaledProduct(graph, node, kTanhScale);
  if (!factors || (factors->first != x && factors->second != x)) return false;
  const NodeId bracket = factors->first == x ? factors->second : factors->first;
  const std::optional<NodeId> term = MatchPlusOne(graph, graph[bracket]);
  return term && MatchScaledProduct(graph, graph[*term], kCubeScale) == std::pair(x, x);
}

// Returns the form of GELU that equals 0.5 * x * gate, if there is one.
std::optional<Op> MatchGate(const Rewriter& graph, NodeId gate, NodeId x) {
  const std::optional<NodeId> curve = MatchPlusOne(graph, graph[gate]);
  if (!curve) return std::nullopt;
  const Op op = graph[*curve].op;
  if (op != Op::kErf && op != Op::kTanh) return std::nullopt;
  const Node& argument = graph[graph[*curve].inputs[0]];
  if (op == Op::kErf && MatchScaled(graph, argument, kErfScale) == x) return Op::kGelu;
  if (op == Op::kTanh &&
      (IsExpandedCubic(graph, argument, x) || IsFactoredCubic(graph, argument, x))) {
    return Op::kGeluTanh;
  }
  return std::nullopt;
}

std::optional<NodeId> Recognize(Rewriter& graph, const Node& node) {
  const auto factors = MatchScaledProduct(graph, node, 0.5);
  if (!factors) return std::nullopt;
  for (const auto& [x, gate] : {*factors, std::pair(factors->second, factors->first)}) {
    if (const std::optional<Op> gelu = MatchGate(graph, gate, x)) return graph.Add(*gelu, {x});
  }
  return std::nullopt;
}

}  // namespace

Function RecognizeGelu(Function function) {
  return Rewriter::Apply(std::move(function), Recognize);
}

}  // namespace granary
