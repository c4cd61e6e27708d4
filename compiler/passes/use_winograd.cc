#include "compiler/passes/use_winograd.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/passes/patterns.h"
#include "compiler/passes/rewriter.h"
#include "ir/expr/arithmetic.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

constexpr int64_t kTaps = 3;

// A tile of side t is evaluated at the first t - 1 of these and at infinity. They lie closer to the
// unit circle than small integers do, which keeps the rounding errors smaller.
constexpr std::array kPoints{0.0, 0.625, -0.625, 1.5, -1.5};

// What it costs, in multiply-adds, to fetch a weight from memory, and to transform an element of a
// tile and pass it through the caches.
constexpr double kWeightCost = 40;
constexpr double kElementCost = 50;

// The sides of the images that a model with a symbolic height or width is expected to see.
constexpr std::array<int64_t, 2> kTypicalSides{224, 640};
constexpr int64_t kSideInKeys = 1024;

// Returns an extent of the output, if each variable in it is `side`.
int64_t ExtentAt(const Expr& extent, int64_t side) {
  const Expr typical = Rewrite(
      extent, [&](const Expr& part) { return part.kind() == ExprKind::kVariable ? side : part; });
  return std::max<int64_t>(Simplify(typical).AsInteger().value_or(side), 1);
}

// Returns the cost of a convolution for one input channel and one output channel.
double Cost(const Shape& output, const Shape& filter, int64_t step, int64_t side) {
  const auto along = [&](const Expr& extent) {
    return static_cast<double>(CeilQuotient(ExtentAt(extent, side), step));
  };
  const double tiles =
      static_cast<double>(output[0].AsInteger().value_or(1)) * along(output[1]) * along(output[2]);
  if (step == 1) return kTaps * kTaps * (tiles + kWeightCost);

  const auto inputs = static_cast<double>(filter[2].value().integer);
  const auto outputs = static_cast<double>(filter[3].value().integer);
  const double points = std::pow(step + kTaps - 1, 2);
  // The transforms enlarge the tiles and the filter, which must stay within kMaxElements.
  if (points * std::max({tiles * inputs, tiles * outputs, inputs * outputs}) >
      static_cast<double>(kMaxElements)) {
    return std::numeric_limits<double>::infinity();
  }
  const double per_tile = 1 + (kElementCost / inputs) + (kElementCost / outputs);
  return points * ((tiles * per_tile) + kWeightCost);
}

// A cost is the geometric mean over the sizes, so that small images count as much as large ones.
// Records are keyed by `shapes`, so it must not change.
WinogradSteps StepsFor(const Node& conv, const Shape& filter) {
  const Shape& output = conv.info.shape;
  const auto print = [](const Expr& extent) {
    return Format("{}{}", extent.AsInteger() ? "" : "~", ExtentAt(extent, kSideInKeys));
  };
  WinogradSteps steps{Format("conv {} by {}", Join(output, "x", print), Join(filter, "x", print)),
                      conv.origin};
  const auto channels = static_cast<double>(filter[2].value().integer * filter[3].value().integer);
  for (const int64_t step : {1, 2, 4}) {
    const double cost = std::sqrt(Cost(output, filter, step, kTypicalSides[0]) *
                                  Cost(output, filter, step, kTypicalSides[1]));
    if (std::isfinite(cost)) steps.costs[step] = cost * channels;
  }
  return steps;
}

// The matrices of Toom and Cook's construction, for tiles of one side.
class Transforms {
 public:
  Transforms(Rewriter& graph, int64_t side) : graph_(graph), side_(side) {}

  NodeId Input() const {
    return Add(side_, side_, [&](int64_t point, int64_t power) { return Vanishing(point)[power]; });
  }
  // Returns the f64 transform along both axes at once, as [side, side, 3, 3, 1, 1].
  NodeId Filter() const {
    const auto element = [&](int64_t point, int64_t power) {
      return Power(point, power, kTaps) / ValueAtOwnPoint(point);
    };
    std::vector<double> products;
    for (int64_t point = 0; point < side_ * side_; ++point) {
      for (int64_t tap = 0; tap < kTaps * kTaps; ++tap)
        products.push_back(element(point / side_, tap / kTaps) *
                           element(point % side_, tap % kTaps));
    }
    return graph_.Add(
        {.op = Op::kConstant,
         .data = TensorData::Of(DType::kF64, {side_, side_, kTaps, kTaps, 1, 1}, products)});
  }
  NodeId Output() const {
    const int64_t step = side_ - kTaps + 1;
    return Add(step, side_,
               [&](int64_t power, int64_t point) { return Power(point, power, step); });
  }

 private:
  bool IsInfinite(int64_t point) const { return point == side_ - 1; }

  // At infinity, only the last of a polynomial's `terms` counts.
  double Power(int64_t point, int64_t power, int64_t terms) const {
    if (IsInfinite(point)) return power == terms - 1 ? 1 : 0;
    double product = 1;
    for (int64_t i = 0; i < power; ++i) product *= kPoints[point];
    return product;
  }

  // The coefficients of the monic polynomial that is zero at every other finite point.
  std::vector<double> Vanishing(int64_t point) const {
    std::vector<double> coefficients(side_);
    coefficients[0] = 1;
    for (int64_t root = 0; !IsInfinite(root); ++root) {
      if (root == point) continue;
      double lower = 0;
      for (double& each : coefficients) each = std::exchange(lower, each) - (kPoints[root] * each);
    }
    return coefficients;
  }

  double ValueAtOwnPoint(int64_t point) const {
    double product = 1;
    for (int64_t root = 0; !IsInfinite(point) && !IsInfinite(root); ++root) {
      if (root != point) product *= kPoints[point] - kPoints[root];
    }
    return product;
  }

  NodeId Add(int64_t rows, int64_t columns, auto element) const {
    std::vector<float> elements(rows * columns);
    for (int64_t i = 0; i < rows * columns; ++i)
      elements[i] = static_cast<float>(element(i / columns, i % columns));
    return graph_.Add(
        {.op = Op::kConstant, .data = TensorData::Of(DType::kF32, {rows, columns}, elements)});
  }

  Rewriter& graph_;
  int64_t side_;
};

// Transforms a filter from [3, 3, inputs, outputs] to [side, side, inputs, outputs]. It is done
// only once, so it sums in f64 and adds a single rounding to the error.
NodeId TransformFilter(Rewriter& graph, NodeId filter, NodeId matrix) {
  const Expr side = graph.ShapeOf(matrix)[0];
  const Expr inputs = graph.ShapeOf(filter)[2];
  const Expr outputs = graph.ShapeOf(filter)[3];
  NodeId x =
      graph.Add(Op::kBroadcast, {filter}, {.shape = {side, side, kTaps, kTaps, inputs, outputs}});
  x = graph.Add(Op::kMul, {matrix, graph.Add(Op::kCast, {x}, {.dtype = DType::kF64})});
  x = graph.Add(Op::kReduceSum, {x}, {.axes = {2, 3}});
  x = graph.Add(Op::kReshape, {x}, {.shape = {side, side, inputs, outputs}});
  return graph.Add(Op::kCast, {x}, {.dtype = DType::kF32});
}

// The guard follows. An energy is a sum of squares. With inputs of even magnitude, a tile has up to
// four times the energy of a window, so this ratio allows eight times the error of such a tile.
constexpr double kMaxEnergyRatio = 256;
constexpr double kMaxEnergy = 0x1p100;
// This, times the norms of the tile and of the filter, bounds the rounding error. A larger factor
// would send more outputs to the direct convolution by chance.
constexpr double kRelativeNoise = 0x1p-18;

NodeId Number(Rewriter& graph, double value) { return AddNumber(graph, DType::kF32, value); }

// Sums the squares of `x` over `axes`. The sum is 0 only if all of x is, even if squares underflow.
NodeId Energy(Rewriter& graph, NodeId x, std::vector<int64_t> axes) {
  const NodeId zero = Number(graph, 0);
  const NodeId least = graph.Add(Op::kSelect, {graph.Add(Op::kEqual, {x, zero}), zero,
                                               Number(graph, std::numeric_limits<float>::min())});
  const NodeId terms = graph.Add(Op::kAdd, {graph.Add(Op::kMul, {x, x}), least});
  return graph.Add(Op::kReduceSum, {terms}, {.axes = std::move(axes)});
}

// Returns the square root of `energy` if the energy is at most `limit`, and otherwise NaN.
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

// Returns the magnitude from which each output of `conv` is trusted, or NaN if it never is. The
// value is negative where the window is all zeros or holds a NaN, as from_tiles expects. `tiles`
// holds the attributes of the into_tiles node, and `filter` is [outputs, 3, 3, inputs].
NodeId AddNoiseBound(Rewriter& graph, const Node& conv, const Attributes& tiles, NodeId filter) {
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

bool IsPlainConvolution(const Rewriter& graph, const Node& node) {
  if (node.op != Op::kConv || node.info.rank() != 4) return false;
  const Attributes& slide = node.attributes;
  const Node& filter = graph[node.inputs[1]];
  const std::vector<int64_t> ones{1, 1};
  return filter.info.dtype == DType::kF32 && graph.IsFixed(node.inputs[1]) &&
         !filter.attributes.is_deferred && filter.info.shape[0] == kTaps &&
         filter.info.shape[1] == kTaps && slide.groups == 1 && slide.steps == ones &&
         slide.dilations == ones && slide.IsStatic();
}

}  // namespace

NodeId ConvolveInTiles(Rewriter& graph, const Node& conv, int64_t step) {
  const Shape& output = conv.info.shape;
  const int64_t side = step + kTaps - 1;
  const Transforms transforms(graph, side);

  Attributes slide = conv.attributes;
  slide.window = {side, side};
  slide.steps = {step, step};
  for (size_t axis = 0; axis < 2; ++axis) {
    // The last tile may overhang the image. Padding that fills no tile is never read.
    const int64_t rest = output[axis + 1].AsInteger().value_or(1) % step;
    slide.after[axis] = slide.after[axis] + ((step - rest) % step);
  }
  const NodeId tiles = graph.Add(Op::kIntoTiles, {conv.inputs[0], transforms.Input()}, slide);
  Shape shape = graph.ShapeOf(tiles);
  const Expr count = ElementCount(std::span(shape).subspan(2, 3));
  const NodeId rows =
      graph.Add(Op::kReshape, {tiles}, {.shape = {side, side, count, shape.back()}});
  const NodeId products =
      graph.Add(Op::kMatMul, {rows, TransformFilter(graph, conv.inputs[1], transforms.Filter())});
  shape.back() = output.back();
  const NodeId results = graph.Add(Op::kReshape, {products}, {.shape = shape});
  const NodeId filter = graph.Add(Op::kTranspose, {conv.inputs[1]}, {.axes = {3, 0, 1, 2}});
  const NodeId noise = AddNoiseBound(graph, conv, slide, filter);
  return graph.Add(Op::kFromTiles, {results, transforms.Output(), noise, conv.inputs[0], filter},
                   conv.attributes);
}

int64_t WinogradSteps::Cheapest() const {
  return std::ranges::min_element(costs, {}, [](const auto& each) { return each.second; })->first;
}

Function UseWinograd(Function function,
                     const std::function<int64_t(const WinogradSteps&)>& choose) {
  const auto rewrite = [&](Rewriter& graph, const Node& node) -> std::optional<NodeId> {
    if (!IsPlainConvolution(graph, node) || ElementCount(graph.ShapeOf(node.inputs[1])) == 0)
      return std::nullopt;
    const int64_t step = choose(StepsFor(node, graph.ShapeOf(node.inputs[1])));
    return step > 1 ? std::optional(ConvolveInTiles(graph, node, step)) : std::nullopt;
  };
  return Rewriter::Apply(std::move(function), rewrite);
}

}  // namespace granary
