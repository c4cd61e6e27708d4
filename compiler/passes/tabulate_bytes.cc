#include "compiler/passes/tabulate_bytes.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compiler/passes/rewriter.h"
#include "compiler/passes/views.h"
#include "ir/graph/extents.h"

namespace granary {
namespace {

constexpr int64_t kByteValues = 256;

bool IsTranscendental(Op op) {
  using enum Op;
  return std::ranges::contains(std::initializer_list{kExp, kLog, kSin, kCos, kTanh, kErf, kAtan,
                                                     kSigmoid, kGelu, kGeluTanh, kPow},
                               op);
}

// Describes a node each of whose elements depends only on the same element of some bytes.
struct ByteFunction {
  NodeId bytes;
  NodeId table;  // The node's value for each byte, in the order of their bits.
  bool is_costly = false;
};

class Tabulator {
 public:
  std::optional<NodeId> Rewrite(Rewriter& graph, const Node& node) {
    if (ClassOf(node.op) != OpClass::kElementwise || MayFault(node)) return std::nullopt;
    const std::optional<ByteFunction> function = Extend(graph, node);
    if (!function) return std::nullopt;
    const DType dtype = node.info.dtype;
    if (!function->is_costly || !AreDotFactors(dtype, dtype)) {
      functions_.emplace(graph.NextId(), *function);
      return std::nullopt;
    }
    const NodeId bits = graph.Add(Op::kBitCast, {function->bytes}, {.dtype = DType::kU8});
    const NodeId entries = graph.Add(Op::kCast, {bits}, {.dtype = DType::kI32});
    const NodeId looked_up = graph.Add(Op::kGather, {function->table, entries});
    functions_.emplace(looked_up, *function);
    return looked_up;
  }

 private:
  // Applies the node to its inputs' tables, if it reads one tensor of bytes and otherwise scalars.
  std::optional<ByteFunction> Extend(Rewriter& graph, const Node& node) {
    const auto is_scalar = [&](NodeId id) {
      return graph.IsFixed(id) && HasOneElement(graph.ShapeOf(id));
    };
    std::optional<NodeId> bytes;
    for (const NodeId input : node.inputs) {
      if (is_scalar(input)) continue;
      const auto known = functions_.find(input);
      const NodeId own = known != functions_.end() ? known->second.bytes : input;
      if (!IsByte(graph[own].info.dtype) || graph.IsFixed(own) || bytes.value_or(own) != own ||
          graph.ShapeOf(own) != node.info.shape) {
        return std::nullopt;
      }
      bytes = own;
    }
    if (!bytes) return std::nullopt;

    bool is_costly = IsTranscendental(node.op);
    std::vector<NodeId> tables;
    for (const NodeId input : node.inputs) {
      if (input == *bytes) {
        tables.push_back(AddEveryByte(graph, graph[input].info.dtype));
      } else if (is_scalar(input)) {
        tables.push_back(AddReshape(graph, input, {}));
      } else {
        tables.push_back(functions_.at(input).table);
        is_costly |= functions_.at(input).is_costly;
      }
    }
    return ByteFunction{*bytes, graph.AddLike(node, tables), is_costly};
  }

  static NodeId AddEveryByte(Rewriter& graph, DType dtype) {
    std::vector<uint8_t> bytes(kByteValues);
    std::ranges::iota(bytes, 0);
    return graph.Add({.op = Op::kConstant, .data = TensorData::Of(dtype, {kByteValues}, bytes)});
  }

  std::unordered_map<NodeId, ByteFunction> functions_;
};

}  // namespace

Function TabulateBytes(Function function) {
  if (std::ranges::none_of(function.nodes,
                           [](const Node& node) { return IsByte(node.info.dtype); }))
    return function;
  Tabulator tabulator;
  return Rewriter::Apply(std::move(function), [&](Rewriter& graph, const Node& node) {
    return tabulator.Rewrite(graph, node);
  });
}

}  // namespace granary
