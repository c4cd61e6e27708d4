#include "compiler/passes/views.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "compiler/passes/patterns.h"
#include "ir/expr/simplify.h"
#include "ir/graph/extents.h"

namespace granary {
namespace {

// Axes that are neighbours both before and after a transpose, if those of extent 1 are ignored.
struct AxisRun {
  int64_t first_source_axis;
  Expr elements;
  std::vector<int64_t> reshaped_axes;
};

// Returns the runs in their order after the transpose.
std::vector<AxisRun> FindRuns(const Shape& source, const std::vector<int64_t>& axes) {
  std::vector<AxisRun> runs;
  int64_t previous = std::ssize(source);
  for (const int64_t axis : axes) {
    if (IsUnit(source[axis])) continue;
    const bool continues = axis > previous && std::all_of(source.begin() + previous + 1,
                                                          source.begin() + axis, IsUnit);
    if (!continues) runs.push_back({.first_source_axis = axis, .elements = 1});
    runs.back().elements = Simplify(runs.back().elements * source[axis]);
    previous = axis;
  }
  return runs;
}

struct ReshapeThenTranspose {
  Shape shape;
  std::vector<int64_t> axes;
};

// Rewrites a transpose followed by a reshape as a reshape followed by a transpose. That is possible
// if the reshape regroups axes only within runs, for every value of the variables.
std::optional<ReshapeThenTranspose> Swap(const Shape& source, const std::vector<int64_t>& axes,
                                         const Shape& reshaped) {
  std::vector<int64_t> places;  // Axes of extent 1 stay where they are; the others share these.
  for (int64_t axis = 0; axis < std::ssize(reshaped); ++axis) {
    if (!IsUnit(reshaped[axis])) places.push_back(axis);
  }

  std::vector<AxisRun> runs = FindRuns(source, axes);
  auto next = places.begin();
  for (AxisRun& run : runs) {
    for (Expr elements = 1; elements != run.elements; ++next) {
      if (next == places.end()) return std::nullopt;
      elements = Simplify(elements * reshaped[*next]);
      run.reshaped_axes.push_back(*next);
    }
  }
  if (next != places.end()) return std::nullopt;

  ReshapeThenTranspose swapped{reshaped, std::vector<int64_t>(reshaped.size())};
  std::iota(swapped.axes.begin(), swapped.axes.end(), 0);
  std::ranges::sort(runs, {}, &AxisRun::first_source_axis);
  next = places.begin();
  for (const AxisRun& run : runs) {
    for (const int64_t axis : run.reshaped_axes) {
      swapped.shape[*next] = reshaped[axis];
      swapped.axes[axis] = *next++;
    }
  }
  return swapped;
}

NodeId AddMerged(Rewriter& graph, Op op, NodeId x, const Shape& shape) {
  if (graph.ShapeOf(x) == shape) return x;
  const NodeId source = Skip(graph, x, op);
  if (graph.ShapeOf(source) == shape) return source;
  // Two views with symbolic shapes can each be well typed while their merger is not. An earlier
  // kRequire then always fails, so it is enough to keep both.
  const std::optional<NodeId> merged = graph.TryAdd(op, {source}, {.shape = shape});
  return merged ? *merged : graph.Add(op, {x}, {.shape = shape});
}

Shape WithRank(Shape shape, size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

}  // namespace

NodeId AddReshape(Rewriter& graph, NodeId x, const Shape& shape) {
  const Node& before = graph[Skip(graph, x, Op::kReshape)];
  if (before.op == Op::kTranspose && before.info.shape != shape) {
    const NodeId source = before.inputs[0];
    if (auto swapped = Swap(graph.ShapeOf(source), before.attributes.axes, shape)) {
      const NodeId reshaped = AddMerged(graph, Op::kReshape, source, swapped->shape);
      return AddTranspose(graph, reshaped, std::move(swapped->axes));
    }
  }
  return AddMerged(graph, Op::kReshape, x, shape);
}

NodeId AddTranspose(Rewriter& graph, NodeId x, std::vector<int64_t> axes) {
  if (std::ranges::is_sorted(axes)) return x;
  if (graph[x].op == Op::kTranspose) {
    for (int64_t& axis : axes) axis = graph[x].attributes.axes[axis];
    x = graph[x].inputs[0];
  }
  return std::ranges::is_sorted(axes) ? x : graph.Add(Op::kTranspose, {x}, {.axes = axes});
}

NodeId AddBroadcast(Rewriter& graph, NodeId x, const Shape& shape) {
  const bool only_adds_axes = WithRank(graph.ShapeOf(x), shape.size()) == shape;
  return only_adds_axes ? AddReshape(graph, x, shape) : AddMerged(graph, Op::kBroadcast, x, shape);
}

NodeId AddUnbroadcast(Rewriter& graph, NodeId x) {
  if (graph[x].op != Op::kBroadcast) return x;
  const NodeId source = graph[x].inputs[0];
  Shape shape = graph.ShapeOf(source);
  auto wide = graph.ShapeOf(x).end() - std::ssize(shape);
  for (Expr& extent : shape) {
    if (!IsUnit(extent)) extent = *wide;
    ++wide;
  }
  return shape == graph.ShapeOf(x) ? x : AddBroadcast(graph, source, shape);
}

}  // namespace granary
