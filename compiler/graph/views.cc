#include "compiler/graph/views.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "compiler/graph/extents.h"

namespace granary {
namespace {

// Axes that are neighbours both before and after a transpose, if those of extent 1 are ignored.
struct AxisRun {
  int64_t first_source_axis;
  int64_t elements;
  std::vector<int64_t> reshaped_axes;
};

// In their order after the transpose.
std::vector<AxisRun> FindRuns(const Shape& source, const std::vector<int64_t>& axes) {
  std::vector<AxisRun> runs;
  int64_t previous = std::ssize(source);
  for (const int64_t axis : axes) {
    if (IsUnit(source[axis])) continue;
    const bool continues = axis > previous && std::all_of(source.begin() + previous + 1,
                                                          source.begin() + axis, IsUnit);
    if (!continues) runs.push_back({.first_source_axis = axis, .elements = 1});
    runs.back().elements *= source[axis].AsInteger().value();
    previous = axis;
  }
  return runs;
}

struct ReshapeThenTranspose {
  Shape shape;
  std::vector<int64_t> axes;
};

// The two views in the other order, which exists if the reshape regroups axes only within runs.
std::optional<ReshapeThenTranspose> Swap(const Shape& source, const std::vector<int64_t>& axes,
                                         const Shape& reshaped) {
  if (!IsSolid(source) || !IsSolid(reshaped)) return std::nullopt;
  std::vector<int64_t> places;  // Axes of extent 1 stay where they are; the others share these.
  for (int64_t axis = 0; axis < std::ssize(reshaped); ++axis) {
    if (!IsUnit(reshaped[axis])) places.push_back(axis);
  }

  std::vector<AxisRun> runs = FindRuns(source, axes);
  auto next = places.begin();
  for (AxisRun& run : runs) {
    int64_t elements = 1;
    for (; elements < run.elements; ++next) {
      elements *= reshaped[*next].AsInteger().value();
      run.reshaped_axes.push_back(*next);
    }
    if (elements != run.elements) return std::nullopt;
  }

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

NodeId Skip(const Rewriter& graph, NodeId x, Op op) {
  return graph[x].op == op ? graph[x].inputs[0] : x;
}

NodeId AddMerged(Rewriter& graph, Op op, NodeId x, const Shape& shape) {
  if (graph.ShapeOf(x) == shape) return x;
  x = Skip(graph, x, op);
  return graph.ShapeOf(x) == shape ? x : graph.Add(op, {x}, {.shape = shape});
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
  const bool only_adds_axes = IsSolid(shape) && StaticCount(shape) == StaticCount(graph.ShapeOf(x));
  return only_adds_axes ? AddReshape(graph, x, shape) : AddMerged(graph, Op::kBroadcast, x, shape);
}

}  // namespace granary
