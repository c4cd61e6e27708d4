// Operators that pick, join or pad parts of tensors.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include "compiler/onnx/extents.h"
#include "compiler/onnx/operators.h"
#include "compiler/onnx/spelling.h"

namespace granary::onnx_import {
namespace {

struct Run {
  int64_t start;
  int64_t step;
  int64_t count;
};

// What start:end:step selects from `extent` elements. Exporters write INT64_MAX for "to the end".
Run ClampSlice(int64_t start, int64_t end, int64_t step, int64_t extent) {
  if (extent == 0) return {0, 1, 0};
  if (start < 0) start += extent;
  if (end < 0) end += extent;
  step = std::clamp(step, -extent, extent);
  const bool is_forward = step > 0;
  start = std::clamp<int64_t>(start, 0, is_forward ? extent : extent - 1);
  end = is_forward ? std::clamp<int64_t>(end, 0, extent) : std::clamp<int64_t>(end, -1, extent - 1);
  const int64_t distance = is_forward ? end - start : start - end;
  if (distance <= 0) return {0, 1, 0};
  return {start, step, ((distance - 1) / std::abs(step)) + 1};
}

Result<Value> ImportSlice(NodeReader& node) {
  const Value x = node.Input(0);
  const std::optional<Ints> starts = GRANARY_TRY(node.IntsOf("starts", 1, 10));
  const std::optional<Ints> ends = GRANARY_TRY(node.IntsOf("ends", 2, 10));
  if (!starts || !ends) return Fail("its starts or ends are missing");
  const size_t count = starts->size();
  const Ints axes = GRANARY_TRY(ResolveAxes(
      GRANARY_TRY(node.IntsOf("axes", 3, 10)).value_or(AxisRange(0, std::ssize(*starts))),
      x.rank()));
  const Ints steps = GRANARY_TRY(node.IntsOf("steps", 4, 10)).value_or(Ints(count, 1));
  if (ends->size() != count || axes.size() != count || steps.size() != count) {
    return Fail("its starts, ends, axes and steps differ in length");
  }
  if (std::ranges::contains(steps, 0)) return Fail("a step is zero");
  Attributes slice{.shape = x.shape, .starts = Shape(x.rank(), 0), .steps = Ints(x.rank(), 1)};
  for (size_t index = 0; index < count; ++index) {
    const int64_t axis = axes[index];
    const Run run = ClampSlice((*starts)[index], (*ends)[index], steps[index], x.extents()[axis]);
    slice.starts[axis] = run.start;
    slice.steps[axis] = run.step;
    slice.shape[axis] = run.count;
  }
  return Apply(Op::kSlice, {x}, slice);
}

Result<Ints> SplitSizes(NodeReader& node, int64_t extent) {
  const auto parts = static_cast<int64_t>(node.OutputCount());
  if (parts == 0) return Fail("it has no outputs");
  const Ints given = GRANARY_TRY(node.IntsOf("split", 1, 13)).value_or(Ints{});
  if (!given.empty()) return given;
  if (node.opset < 18) return Ints(parts, extent / parts);
  if (node.Int("num_outputs", parts) != parts)
    return Fail("num_outputs is not its {} outputs", parts);
  Ints sizes(parts, (extent + parts - 1) / parts);
  sizes.back() = extent - (sizes.front() * (parts - 1));
  return sizes;
}

Result<Value> ImportSplit(NodeReader& node) {
  const Value x = node.Input(0);
  const int64_t axis = GRANARY_TRY(node.Axis(0, x.rank()));
  const int64_t extent = x.extents()[axis];
  const Ints sizes = GRANARY_TRY(SplitSizes(node, extent));
  std::vector<Value> parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    if (size < 0 || size > extent - start) break;
    parts.push_back(GRANARY_TRY(SliceAxis(x, axis, start, size)));
    start += size;
  }
  if (parts.size() != sizes.size() || parts.size() != node.OutputCount() || start != extent) {
    return Fail("cannot split {} elements into {} outputs of sizes [{}]", extent,
                node.OutputCount(), Join(sizes, ", "));
  }
  for (size_t index = 1; index < parts.size(); ++index) node.SetOutput(index, parts[index]);
  return parts[0];
}

Result<Value> ImportConcat(NodeReader& node) {
  const std::vector<Value> parts = GRANARY_TRY(node.AllInputs());
  const int64_t given = GRANARY_TRY(node.RequiredAttribute<int64_t>("axis"));
  const int64_t axis = GRANARY_TRY(ResolveAxis(given, parts[0].rank()));
  if (parts.size() == 1) return parts[0];
  return Apply(Op::kConcat, {parts.begin(), parts.end()}, {.axis = axis});
}

// A scalar index that is known at compile time is structural, and makes this a view.
Result<Value> ImportGather(NodeReader& node) {
  const Value x = node.Input(0);
  const Value indices = node.Input(1);
  const int64_t axis = GRANARY_TRY(node.Axis(0, x.rank()));
  if (indices.rank() != 0 || !node.builder.IsKnown(indices)) {
    return Apply(Op::kGather, {x, indices}, {.axis = axis});
  }
  const int64_t index = GRANARY_TRY(node.KnownInts(1, "index"))[0];
  const int64_t extent = x.extents()[axis];
  if (index < -extent || index >= extent) {
    return Fail("index {} is out of range for extent {}", index, extent);
  }
  return RemoveAxes(SliceAxis(x, axis, index < 0 ? index + extent : index, 1), {axis});
}

Result<Value> ImportGatherElements(NodeReader& node) {
  const Value x = node.Input(0);
  const int64_t axis = GRANARY_TRY(node.Axis(0, x.rank()));
  return Apply(Op::kGatherElements, {x, node.Input(1)}, {.axis = axis});
}

Result<Value> ImportGatherNd(NodeReader& node) {
  return Apply(Op::kGatherNd, {node.Input(0), node.Input(1)}, {.axis = node.Int("batch_dims", 0)});
}

// Pads one axis with the input's own elements, by gathering them.
Result<Value> PadFromInside(const Value& x, int64_t axis, int64_t before, int64_t after,
                            std::string_view mode) {
  if (before == 0 && after == 0) return x;
  const int64_t extent = x.extents()[axis];
  if (extent == 0) return Fail("axis {} is empty, so it has nothing to pad with", axis);
  const auto last = static_cast<double>(extent - 1);
  Result<Value> source = Iota(*x.builder, before + extent + after) - static_cast<double>(before);
  if (mode == "edge" || extent == 1) {
    source = Clamp(source, 0.0, last);
  } else if (mode == "wrap") {
    source = Apply(Op::kMod, {source, last + 1});
  } else {
    source = last - Apply(Op::kAbs, {Apply(Op::kMod, {source, 2 * last}) - last});
  }
  return Apply(Op::kGather, {x, source}, {.axis = axis});
}

Result<Value> PadFill(NodeReader& node, DType dtype) {
  if (node.opset < 11) return Number(node.builder, dtype, node.Float("value", 0));
  const std::optional<Value> fill = node.OptionalInput(2);
  return fill ? ConstantIfKnown(Reshape(*fill, {})) : Number(node.builder, dtype, 0);
}

Result<Value> ImportPad(NodeReader& node) {
  Value x = node.Input(0);
  const std::string mode =
      GRANARY_TRY(node.Choice("mode", {"constant", "reflect", "edge", "wrap"}));
  const Ints pads = GRANARY_TRY(node.IntsOf("pads", 1, 11)).value_or(Ints{});
  const Ints axes = GRANARY_TRY(ResolveAxes(
      GRANARY_TRY(node.IntsOf("axes", 3, 18)).value_or(AxisRange(0, x.rank())), x.rank()));
  if (pads.size() != 2 * axes.size()) {
    return Fail("it has {} pads for {} axes", pads.size(), axes.size());
  }
  const Value fill = GRANARY_TRY(PadFill(node, x.dtype));
  const Shape none(x.rank(), 0);
  Attributes padding{.before = none, .after = none};
  for (size_t index = 0; index < axes.size(); ++index) {
    const int64_t axis = axes[index];
    const int64_t extent = x.extents()[axis];
    const int64_t first = pads[index];
    const int64_t second = pads[axes.size() + index];
    if (std::min(first, second) < -extent || std::max(first, second) > kMaxElements) {
      return Fail("pads {} and {} are out of range for extent {}", first, second, extent);
    }
    const int64_t before = std::max<int64_t>(first, 0);
    const int64_t after = std::max<int64_t>(second, 0);
    if (mode != "constant" && std::min(first, second) < 0 && std::max(first, second) > 0) {
      return Fail("mode '{}' has no agreed meaning on an axis that is also cropped", mode);
    }
    // A negative pad crops.
    x = GRANARY_TRY(
        SliceAxis(x, axis, before - first, extent + (first - before) + (second - after)));
    if (mode == "constant") {
      padding.before[axis] = before;
      padding.after[axis] = after;
    } else {
      x = GRANARY_TRY(PadFromInside(x, axis, before, after, mode));
    }
  }
  if (padding.before == none && padding.after == none) return x;
  return Apply(Op::kPad, {x, fill}, padding);
}

Result<Value> ImportTrilu(NodeReader& node) {
  const Value x = node.Input(0);
  if (x.rank() < 2) return Fail("the input has rank {}, and so is no matrix", x.rank());
  const Result<Value> rows = AlongAxis(Iota(node.builder, x.shape[x.rank() - 2]), 0, 2);
  const Result<Value> diagonals = Iota(node.builder, x.shape.back()) - rows;
  const std::optional<Value> given = node.OptionalInput(1);
  const Operand edge = given ? Operand(ConstantIfKnown(Reshape(*given, {}))) : Operand(0.0);
  return node.Flag("upper", true) ? IfLess(diagonals, edge, 0.0, x)
                                  : IfLess(edge, diagonals, 0.0, x);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Concat", 7, 1, ImportConcat},
    {"Gather", 7, 2, ImportGather},
    {"GatherElements", 11, 2, ImportGatherElements},
    {"GatherND", 11, 2, ImportGatherNd},
    {"Pad", 7, 1, ImportPad},
    {"Slice", 7, 1, ImportSlice},
    {"Split", 7, 1, ImportSplit},
    {"Trilu", 14, 1, ImportTrilu},
});

}  // namespace

OperatorFamily IndexingOperators() { return {"Indexing", kOperators}; }

}  // namespace granary::onnx_import
