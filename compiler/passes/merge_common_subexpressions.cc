#include "compiler/passes/merge_common_subexpressions.h"

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compiler/passes/rewriter.h"

namespace granary {
namespace {

struct Hasher {
  void Mix(uint64_t value) { hash = (hash ^ value ^ (hash >> 29)) * 0x9E37'79B9'7F4A'7C15; }
  void Mix(const Expr& value) {
    Mix(std::to_underlying(value.kind()));
    Mix(value.AsInteger().value_or(0));
    Mix(std::hash<std::string_view>()(value.name()));
    Mix(value.operands());
  }
  template <typename T>
  void Mix(const std::vector<T>& values) {
    for (const T& value : values) Mix(value);
  }
  void Mix(const std::string& text) { Mix(std::hash<std::string>()(text)); }
  void Mix(const std::optional<DType>& dtype) { Mix(dtype.has_value()); }
  template <typename T>
    requires std::is_arithmetic_v<T>
  void Mix(T value) {
    Mix(static_cast<uint64_t>(std::hash<T>()(value)));
  }

  uint64_t hash = 1;
};

uint64_t Hash(const Node& node) {
  Hasher hasher;
  hasher.Mix(std::to_underlying(node.op));
  hasher.Mix(node.inputs);
  hasher.Mix(node.info.shape);
  hasher.Mix(std::hash<std::string_view>()(node.data.bytes.view));
  Attributes::ForEachField([&](auto, auto member) { hasher.Mix(node.attributes.*member); });
  return hasher.hash;
}

bool AreEqual(const Node& a, const Node& b) {
  return a.op == b.op && a.inputs == b.inputs && a.attributes == b.attributes && a.info == b.info &&
         a.data.bytes.view == b.data.bytes.view;
}

}  // namespace

Function MergeCommonSubexpressions(Function function) {
  std::unordered_multimap<uint64_t, NodeId> seen;
  const auto merge = [&](Rewriter& graph, const Node& node) -> std::optional<NodeId> {
    if (node.op == Op::kParameter || node.op == Op::kWeight) return std::nullopt;
    const uint64_t hash = Hash(node);
    for (auto [entry, end] = seen.equal_range(hash); entry != end; ++entry) {
      if (AreEqual(graph[entry->second], node)) return entry->second;
    }
    seen.emplace(hash, graph.NextId());
    return std::nullopt;
  };
  return Rewriter::Apply(std::move(function), merge);
}

}  // namespace granary
