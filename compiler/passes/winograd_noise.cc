#include "compiler/passes/winograd_noise.h"

#include <limits>
#include <utility>
#include <vector>

#include "compiler/passes/patterns.h"

namespace granary {
namespace {

// An energy is a sum of squares. An even tile has up to four times that of a window, so this lets
// the error be at most eight times what it is in such a tile.
constexpr double kMaxEnergyRatio = 256;
constexpr double kMaxEnergy = 0x1p100;
// Times the norms of the tile and of the filter, this is above the rounding error. A larger one
// would send more outputs the slow way by chance.
constexpr double kRelativeNoise = 0x1p-18;

NodeId Number(Rewriter& graph, double value) { return AddNumber(graph, DType::kF32, value); }

// It is 0 only for zeros, even if the squares underflow.
NodeId Energy(Rewriter& graph, NodeId x, std::vector<int64_t> axes) {
  const NodeId zero = Number(graph, 0);
  const NodeId least = graph.Add(Op::kSelect, {graph.Add(Op::kEqual, {x, zero}), zero,
                                               Number(graph, std::numeric_limits<float>::min())});
  const NodeId terms = graph.Add(Op::kAdd, {graph.Add(Op::kMul, {x, x}), least});
  return graph.Add(Op::kReduceSum, {terms}, {.axes = std::move(axes)});
}

// The root of `energy`, or NaN unless that is at most `limit`.
NodeId NormUpTo(Rewriter& graph, NodeId energy, NodeId limit) {
  return graph.Add(Op::kSelect,
                   {graph.Add(Op::kLessEqual, {energy, limit}), graph.Add(Op::kSqrt, {energy}),
                    Number(graph, std::numeric_limits<double>::quiet_NaN())});
}

// Gives each of `pixels` the value of the tile that it lies in.
NodeId SpreadOverTiles(Rewriter& graph, NodeId tiles, int64_t step, const Shape& pixels) {
  const Shape& shape = graph.ShapeOf(tiles);
  const Expr& batch = shape[0];
  NodeId x = graph.Add(Op::kReshape, {tiles}, {.shape = {batch, shape[1], 1, shape[2], 1}});
  x = graph.Add(Op::kBroadcast, {x}, {.shape = {batch, shape[1], step, shape[2], step}});
  x = graph.Add(Op::kReshape, {x}, {.shape = {batch, shape[1] * step, shape[2] * step, 1}});
  return graph.Add(Op::kSlice, {x}, {.shape = pixels, .starts = Shape(4), .steps = {1, 1, 1, 1}});
}

}  // namespace

NodeId AddWinogradNoise(Rewriter& graph, const Node& conv, const Attributes& tiles, NodeId filter) {
  const NodeId of_pixels = Energy(graph, conv.inputs[0], {3});
  Attributes windows = conv.attributes;
  windows.window = {3, 3};
  const NodeId of_windows = graph.Add(Op::kSumPool, {of_pixels}, windows);
  const NodeId of_tiles = SpreadOverTiles(graph, graph.Add(Op::kSumPool, {of_pixels}, tiles),
                                          tiles.steps[0], graph.ShapeOf(of_windows));
  const NodeId most = Number(graph, kMaxEnergy);
  const NodeId allowed = graph.Add(
      Op::kMin, {graph.Add(Op::kMul, {of_windows, Number(graph, kMaxEnergyRatio)}), most});

  const NodeId of_filters =
      graph.Add(Op::kReshape, {Energy(graph, filter, {1, 2, 3})}, {.shape = {conv.info.shape[3]}});
  const NodeId per_channel =
      graph.Add(Op::kMul, {NormUpTo(graph, of_filters, most), Number(graph, kRelativeNoise)});
  // Sparse images and missing data are common, and need no direct convolution.
  NodeId per_pixel = NormUpTo(graph, of_tiles, allowed);
  per_pixel = graph.Add(Op::kSelect, {graph.Add(Op::kEqual, {of_windows, Number(graph, 0)}),
                                      Number(graph, -1), per_pixel});
  per_pixel =
      graph.Add(Op::kSelect, {graph.Add(Op::kIsNan, {of_windows}),
                              Number(graph, -std::numeric_limits<double>::infinity()), per_pixel});
  return graph.Add(Op::kMul, {per_pixel, per_channel});
}

}  // namespace granary
