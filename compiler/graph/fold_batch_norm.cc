#include "compiler/graph/fold_batch_norm.h"

#include <optional>
#include <utility>

#include "compiler/graph/extents.h"
#include "compiler/graph/patterns.h"
#include "compiler/graph/rewriter.h"
#include "compiler/graph/views.h"

namespace granary {
namespace {

// A contraction with fixed weights, and perhaps a bias.
struct Layer {
  const Node* contraction;
  std::optional<NodeId> bias;
};

bool IsUnbiasedLayer(const Rewriter& graph, NodeId id) {
  const Node& node = graph[id];
  return (node.op == Op::kConv || node.op == Op::kMatMul) && !graph.IsShared(id) &&
         graph.IsFixed(node.inputs[1]) && IsFloat(node.info.dtype);
}

// Whether `operand` is one fixed number for each channel of `value`.
bool IsPerChannel(const Rewriter& graph, NodeId operand, NodeId value) {
  const Shape& shape = graph.ShapeOf(operand);
  return graph.IsFixed(operand) && IsRow(shape) && shape.size() <= graph.ShapeOf(value).size() &&
         HaveSameLastExtent(shape, graph.ShapeOf(value));
}

std::optional<Layer> MatchLayer(const Rewriter& graph, NodeId id) {
  if (IsUnbiasedLayer(graph, id)) return Layer{&graph[id]};
  if (graph.IsShared(id)) return std::nullopt;
  for (const auto& [product, bias] : BothOrders(graph[id], Op::kAdd)) {
    if (IsUnbiasedLayer(graph, product) && IsPerChannel(graph, bias, product)) {
      return Layer{&graph[product], bias};
    }
  }
  return std::nullopt;
}

NodeId AddScaledLayer(Rewriter& graph, const Layer& layer, NodeId scale) {
  const Node& contraction = *layer.contraction;
  scale = AddReshape(graph, scale, {contraction.info.shape.back()});
  const NodeId weights = graph.Add(Op::kMul, {contraction.inputs[1], scale});
  const NodeId product = graph.AddLike(contraction, {contraction.inputs[0], weights});
  if (!layer.bias) return product;
  return graph.Add(Op::kAdd, {product, graph.Add(Op::kMul, {*layer.bias, scale})});
}

std::optional<NodeId> Fold(Rewriter& graph, const Node& node) {
  if (node.op != Op::kMul && node.op != Op::kAdd) return std::nullopt;
  for (const auto& [value, operand] : BothOrders(node, node.op)) {
    const std::optional<Layer> layer = MatchLayer(graph, value);
    if (!layer || !IsPerChannel(graph, operand, value)) continue;
    if (node.op == Op::kMul) return AddScaledLayer(graph, *layer, operand);
    if (!layer->bias) continue;
    const NodeId product = graph.AddLike(*layer->contraction, layer->contraction->inputs);
    return graph.Add(Op::kAdd, {product, graph.Add(Op::kAdd, {*layer->bias, operand})});
  }
  return std::nullopt;
}

}  // namespace

Function FoldBatchNorm(Function function) { return Rewriter::Apply(std::move(function), Fold); }

}  // namespace granary
