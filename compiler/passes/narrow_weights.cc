#include "compiler/passes/narrow_weights.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <queue>
#include <span>
#include <utility>
#include <vector>

#include "compiler/passes/decoding.h"
#include "compiler/passes/rewriter.h"
#include "compiler/passes/views.h"
#include "ir/graph/block_coding.h"
#include "ir/graph/extents.h"

namespace granary {
namespace {

// A smaller weight is not worth the accuracy that rounding it would cost.
constexpr int64_t kMinRoundedElements = 4096;

// Returns the input that may hold the node's weights, if it is a product or a gather. A depthwise
// filter is too small to matter, and so is one column.
std::optional<size_t> WeightsInput(const Node& node) {
  if (node.op == Op::kGather) return 0;
  const bool multiplies = node.op == Op::kMatMul || node.op == Op::kConv;
  return multiplies && node.info.shape.back() != node.attributes.groups ? std::optional(1)
                                                                        : std::nullopt;
}

bool Widens(const Rewriter& graph, const Node& decoding) {
  return std::ranges::all_of(
      std::span(decoding.inputs).first(CountFields(decoding)),
      [&](NodeId id) { return ByteSize(graph[id].info) < ByteSize(decoding.info); });
}

// Returns an input of a decoding as a decoding, where that is the rest of its chain of casts, or
// widens its scales or zero points.
std::optional<NodeId> InnerDecoding(Rewriter& graph, const Node& decoding, size_t input) {
  const NodeId id = decoding.inputs[input];
  if (decoding.op == Op::kCast) return DecodeLast(graph, id);
  if (input == 0 || HasOneElement(graph.ShapeOf(id))) return std::nullopt;
  const std::optional<NodeId> inner = DecodeLast(graph, id);
  const bool widens = inner && graph[*inner].op == Op::kCast &&
                      graph[*inner].info.dtype == DType::kF32 &&
                      !DecodeLast(graph, graph[*inner].inputs[0]);
  return widens ? inner : std::nullopt;
}

NodeId Defer(Rewriter& graph, NodeId id) {
  const Node& decoding = graph[id];
  Node deferred = decoding;
  deferred.attributes.is_deferred = true;
  for (size_t i = 0; i < CountFields(decoding); ++i) {
    if (const std::optional<NodeId> inner = InnerDecoding(graph, decoding, i))
      deferred.inputs[i] = Defer(graph, *inner);
  }
  return graph.Add(std::move(deferred));
}

std::optional<NodeId> AsQuantizedMatMul(Rewriter& graph, const Node& product, const Node& right) {
  if (product.op != Op::kMatMul || !right.attributes.admits_int8 || right.inputs.size() != 3)
    return std::nullopt;
  const Attributes& blocks = right.attributes;
  if (!BlockCoding(blocks, graph[right.inputs[2]].info.dtype).Int8Group()) return std::nullopt;
  std::vector<NodeId> inputs{product.inputs[0]};
  inputs.append_range(right.inputs);
  return graph.TryAdd(Op::kQuantizedMatMul, inputs,
                      {.shape = blocks.shape, .block = blocks.block, .bits = blocks.bits});
}

// Returns what `gather` would pick from the decoding `table`, as a decoding of what it picks.
std::optional<NodeId> GatherFirst(Rewriter& graph, const Node& gather, const Node& table) {
  const int64_t axis = gather.attributes.axis;
  const int64_t index_rank = graph[gather.inputs[1]].info.rank();
  Node picked{.op = table.op, .inputs = table.inputs, .attributes = table.attributes};
  const bool crosses_blocks = table.op == Op::kDequantize && table.attributes.axis == axis;
  if (table.op == Op::kCenter || table.info.rank() < 2 ||
      (crosses_blocks && (table.attributes.block > 1 || table.attributes.bits != 0))) {
    return std::nullopt;
  }

  for (size_t i = 0; i < CountFields(table); ++i) {
    NodeId& field = picked.inputs[i];
    if (i > 0 && HasOneElement(graph.ShapeOf(field))) {
      field = AddReshape(graph, field, {});
      continue;
    }
    const NodeId whole = AddWithRank(graph, field, table.info.rank());
    if (Shape shape = graph.ShapeOf(whole); shape[axis] != table.info.shape[axis]) {
      shape.insert(shape.erase(shape.begin() + axis), index_rank, 1);
      field = AddReshape(graph, whole, shape);
      continue;
    }
    const std::optional<NodeId> inner =
        whole == field ? InnerDecoding(graph, table, i) : std::nullopt;
    const std::optional<NodeId> moved =
        inner ? GatherFirst(graph, gather, graph[*inner]) : std::nullopt;
    field = moved ? *moved : graph.AddLike(gather, {whole, gather.inputs[1]});
  }
  if (table.op == Op::kDequantize) {
    Attributes& blocks = picked.attributes;
    blocks.shape.insert_range(blocks.shape.erase(blocks.shape.begin() + axis),
                              graph.ShapeOf(gather.inputs[1]));
    if (blocks.axis > axis) blocks.axis += index_rank - 1;
    if (crosses_blocks) blocks.axis = 0;
  }
  return graph.Add(std::move(picked));
}

std::optional<NodeId> KeepNarrow(bool may_quantize, Rewriter& graph, const Node& node) {
  const std::optional<size_t> weights = WeightsInput(node);
  if (!weights || !graph.IsFixed(node.inputs[*weights]) || graph.IsFixed(node.inputs[1 - *weights]))
    return std::nullopt;
  const std::optional<NodeId> decoding = DecodeLast(graph, node.inputs[*weights]);
  if (!decoding || !Widens(graph, graph[*decoding])) return std::nullopt;
  if (node.op == Op::kGather) return GatherFirst(graph, node, graph[*decoding]);
  const NodeId right = Defer(graph, *decoding);
  const std::optional<NodeId> quantized =
      may_quantize ? AsQuantizedMatMul(graph, node, graph[right]) : std::nullopt;
  return quantized ? *quantized : graph.AddLike(node, {node.inputs[0], right});
}

// Returns whether each node is needed as anything but the weights of products and gathers, or views
// of those.
std::vector<bool> FindOtherUses(const Function& function) {
  std::vector<bool> has_other_use(function.nodes.size());
  for (const NodeId result : function.results) has_other_use[result] = true;
  for (NodeId id = function.nodes.size(); id-- > 0;) {
    const Node& node = function[id];
    const bool is_view = ClassOf(node.op) == OpClass::kView;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (is_view ? has_other_use[id] : WeightsInput(node) != i)
        has_other_use[node.inputs[i]] = true;
    }
  }
  return has_other_use;
}

Function RoundWeights(Function function, DType dtype) {
  const std::vector<bool> has_other_use = FindOtherUses(function);
  std::queue<bool> rounds;  // For each weight, in order.
  for (NodeId id = 0; id < function.nodes.size(); ++id) {
    const StructInfo& info = function[id].info;
    if (function[id].op != Op::kWeight) continue;
    rounds.push(!has_other_use[id] && info.dtype == DType::kF32 && info.rank() >= 2 &&
                StaticCount(info.shape) >= kMinRoundedElements);
  }
  return Rewriter::Apply(
      std::move(function), [&](Rewriter& graph, const Node& node) -> std::optional<NodeId> {
        if (node.op != Op::kWeight) return std::nullopt;
        const bool is_rounded = rounds.front();
        rounds.pop();
        if (!is_rounded) return std::nullopt;
        const NodeId narrow =
            graph.Add(Op::kCast, {graph.Add(node)}, {.dtype = dtype, .is_implicit = true});
        return graph.Add(Op::kCast, {narrow}, {.dtype = DType::kF32});
      });
}

}  // namespace

Function KeepWeightsNarrow(Function function) {
  return Rewriter::Apply(std::move(function), std::bind_front(KeepNarrow, true));
}

Function DecodeWeightsInKernels(Function function) {
  return Rewriter::Apply(std::move(function), std::bind_front(KeepNarrow, false));
}

Function RoundWeightsToF16(Function function) {
  return RoundWeights(std::move(function), DType::kF16);
}

Function RoundWeightsToBf16(Function function) {
  return RoundWeights(std::move(function), DType::kBF16);
}

}  // namespace granary
