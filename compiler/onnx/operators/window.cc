// Convolution and pooling. ONNX puts channels first, and the primitives put them last.
#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "compiler/onnx/extents.h"
#include "compiler/onnx/operators.h"
#include "compiler/onnx/spelling.h"

namespace granary::onnx_import {
namespace {

// Of a window's extent, stride, dilation or padding, so that their products cannot overflow.
constexpr int64_t kMaxWindowNumber = int64_t{1} << 20;

Result<Value> ChannelsLast(const Value& x) {
  Ints axes = AxisRange(0, x.rank());
  std::ranges::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return Transpose(x, axes);
}

Result<Value> ChannelsFirst(const Result<Value>& x) {
  Ints axes = AxisRange(0, GRANARY_TRY(x).rank());
  std::ranges::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
  return Transpose(x, axes);
}

Result<Ints> SpatialExtents(const Value& x) {
  if (x.rank() < 3) return Fail("shape [{}] has no spatial axes", Join(x.extents(), ", "));
  const Ints extents = x.extents();
  return Ints(extents.begin() + 2, extents.end());
}

Result<Ints> CheckList(std::string_view name, Ints list, size_t size, int64_t least) {
  const auto is_in_range = [&](int64_t n) { return n >= least && n <= kMaxWindowNumber; };
  if (list.size() == size && std::ranges::all_of(list, is_in_range)) return list;
  return Fail("{} must be {} numbers from {} to {}, but is [{}]", name, size, least,
              kMaxWindowNumber, Join(list, ", "));
}

// The least number that a list may hold is also its default.
Result<Ints> ReadList(NodeReader& node, std::string_view name, size_t size, int64_t least) {
  return CheckList(name, node.Attribute<Ints>(name).value_or(Ints(size, least)), size, least);
}

// How a window slides over the spatial axes.
struct Sliding {
  Attributes attributes;
  // How much of the padding after each axis is there only because ceil_mode rounds up.
  Ints overhang;
};

Result<Sliding> ReadSliding(NodeReader& node, const Value& x, const Ints& window, bool rounds_up) {
  const Ints extents = GRANARY_TRY(SpatialExtents(x));
  const size_t rank = extents.size();
  GRANARY_TRY(CheckList("kernel_shape", window, rank, 1));
  const Ints steps = GRANARY_TRY(ReadList(node, "strides", rank, 1));
  const Ints dilations = GRANARY_TRY(ReadList(node, "dilations", rank, 1));
  const Ints pads = GRANARY_TRY(ReadList(node, "pads", 2 * rank, 0));
  const std::string mode =
      GRANARY_TRY(node.Choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
  if (mode != "NOTSET" && pads != Ints(2 * rank, 0)) return Fail("it has both pads and auto_pad");

  Sliding sliding{{.steps = steps, .dilations = dilations}};
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t extent = extents[axis];
    const int64_t step = steps[axis];
    const int64_t reach = ((window[axis] - 1) * dilations[axis]) + 1;
    int64_t before = pads[axis];
    int64_t after = pads[rank + axis];
    const int64_t slack = before + extent + after - reach;
    int64_t overhang = 0;
    if (mode.starts_with("SAME")) {
      const int64_t last_start = (extent - 1) / step * step;
      const int64_t total = std::max<int64_t>(last_start + reach - extent, 0);
      before = mode == "SAME_UPPER" ? total / 2 : total - (total / 2);
      after = total - before;
    } else if (mode == "VALID" && rounds_up && slack % step != 0) {
      // The standard's formula rounds down here, and its shape inference rounds up.
      return Fail("ceil_mode has no agreed meaning with auto_pad VALID");
    } else if (mode == "NOTSET" && rounds_up && slack > -step) {
      int64_t last_start = (slack + step - 1) / step * step;
      if (last_start >= before + extent) last_start -= step;  // None starts in the padding after.
      const int64_t needed = std::max<int64_t>(last_start + reach - before - extent, 0);
      overhang = std::max<int64_t>(needed - after, 0);
      after = needed;
    }
    if (before + extent + after < reach) {
      return Fail("window [{}] is larger than input [{}]", Join(window, ", "),
                  Join(x.extents(), ", "));
    }
    sliding.attributes.before.emplace_back(before);
    sliding.attributes.after.emplace_back(after);
    sliding.overhang.push_back(overhang);
  }
  return sliding;
}

Result<Value> ImportConv(NodeReader& node) {
  const Value x = node.Input(0);
  const Value filter = node.Input(1);
  const Ints window = GRANARY_TRY(SpatialExtents(filter));
  if (node.Attribute<Ints>("kernel_shape").value_or(window) != window) {
    return Fail("kernel_shape differs from the filter's [{}]", Join(window, ", "));
  }
  Attributes attributes = GRANARY_TRY(ReadSliding(node, x, window, false)).attributes;
  attributes.groups = node.Int("group", 1);
  const int64_t channels = x.extents()[1];
  if (attributes.groups < 1 || channels % attributes.groups != 0 ||
      filter.shape[1] != channels / attributes.groups ||
      filter.extents()[0] % attributes.groups != 0) {
    return Fail("filter [{}] does not suit input [{}] with group={}", Join(filter.extents(), ", "),
                Join(x.extents(), ", "), attributes.groups);
  }
  Ints filter_axes = AxisRange(2, filter.rank());
  filter_axes.insert(filter_axes.end(), {1, 0});
  const Value y =
      GRANARY_TRY(Apply(Op::kConv, {ChannelsLast(x), Transpose(filter, filter_axes)}, attributes));
  const std::optional<Value> bias = node.OptionalInput(2);
  if (bias && bias->shape != Shape{y.shape.back()}) {
    return Fail("the bias has shape [{}] instead of [{}]", Join(bias->extents(), ", "),
                y.extents().back());
  }
  return ChannelsFirst(bias ? y + *bias : y);
}

Result<Sliding> ReadPool(NodeReader& node) {
  const Ints window = GRANARY_TRY(node.RequiredAttribute<Ints>("kernel_shape"));
  Sliding sliding = GRANARY_TRY(ReadSliding(node, node.Input(0), window, node.Flag("ceil_mode")));
  sliding.attributes.window = window;
  return sliding;
}

Result<Value> ImportMaxPool(NodeReader& node) {
  node.Attribute<int64_t>("storage_order");  // Bears only on the indices, which are refused.
  const Sliding sliding = GRANARY_TRY(ReadPool(node));
  return ChannelsFirst(Apply(Op::kMaxPool, {ChannelsLast(node.Input(0))}, sliding.attributes));
}

// How many elements each window averages: the same pool, over ones where an element counts.
Result<Value> WindowSizes(const Value& x, const Sliding& sliding, bool counts_padding) {
  Attributes pool = sliding.attributes;
  Shape counted = {1};
  double whole_window = 1;
  for (size_t axis = 0; axis < pool.window.size(); ++axis) {
    counted.push_back(x.shape[axis + 2]);
    whole_window *= static_cast<double>(pool.window[axis]);
    if (!counts_padding) continue;
    counted.back() = pool.before[axis] + counted.back() + pool.after[axis] - sliding.overhang[axis];
    pool.before[axis] = 0;
    pool.after[axis] = sliding.overhang[axis];
  }
  counted.emplace_back(1);
  const Shape none(pool.window.size(), 0);
  if (pool.before == none && pool.after == none) return Number(*x.builder, x.dtype, whole_window);
  return Apply(Op::kSumPool, {Broadcast(Number(*x.builder, x.dtype, 1), counted)}, pool);
}

Result<Value> ImportAveragePool(NodeReader& node) {
  const Value x = node.Input(0);
  const Sliding sliding = GRANARY_TRY(ReadPool(node));
  const Value sums = GRANARY_TRY(Apply(Op::kSumPool, {ChannelsLast(x)}, sliding.attributes));
  return ChannelsFirst(sums / WindowSizes(x, sliding, node.Flag("count_include_pad")));
}

Result<Value> ImportGlobalAveragePool(NodeReader& node) {
  const Value x = node.Input(0);
  return Mean(x, AxisRange(2, x.rank()));
}

Result<Value> ImportGlobalMaxPool(NodeReader& node) {
  const Value x = node.Input(0);
  return Reduce(Op::kReduceMax, x, AxisRange(2, x.rank()));
}

constexpr auto kOperators = std::to_array<Operator>({
    {"AveragePool", 7, 1, ImportAveragePool},
    {"Conv", 7, 2, ImportConv},
    {"GlobalAveragePool", 7, 1, ImportGlobalAveragePool},
    {"GlobalMaxPool", 7, 1, ImportGlobalMaxPool},
    {"MaxPool", 7, 1, ImportMaxPool, "no indices"},
});

}  // namespace

OperatorFamily WindowOperators() { return {"Convolution and pooling", kOperators}; }

}  // namespace granary::onnx_import
