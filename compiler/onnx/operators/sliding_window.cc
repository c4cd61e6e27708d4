#include "compiler/onnx/operators/sliding_window.h"

#include <algorithm>
#include <string>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/symbolic.h"
#include "compiler/frontend/tensor_ops.h"
#include "ir/expr/simplify.h"
#include "ir/expr/text.h"

namespace granary::onnx_import {
namespace {

// This limits a window's extent, stride, dilation and padding, so that products cannot overflow.
constexpr int64_t kMaxWindowNumber = int64_t{1} << 20;

Result<Ints> CheckList(std::string_view name, Ints list, size_t size, int64_t least) {
  const auto is_in_range = [&](int64_t n) { return n >= least && n <= kMaxWindowNumber; };
  if (list.size() == size && std::ranges::all_of(list, is_in_range)) return list;
  return Fail("{} [{}] is not supported, only {} numbers from {} to {}", name, Join(list, ", "),
              size, least, kMaxWindowNumber);
}

Result<Ints> AxesOfImage(const Result<Value>& x) {
  const int64_t rank = GRANARY_TRY(x).rank();
  if (rank < 2) return Mismatch("the input has rank {}, and so no channels", rank);
  return AxisRange(0, rank);
}

}  // namespace

Result<Value> ChannelsLast(const Result<Value>& x) {
  Ints axes = GRANARY_TRY(AxesOfImage(x));
  std::ranges::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return Transpose(x, axes);
}

Result<Value> ChannelsFirst(const Result<Value>& x) {
  Ints axes = GRANARY_TRY(AxesOfImage(x));
  std::ranges::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
  return Transpose(x, axes);
}

Result<Shape> SpatialShape(const Value& x) {
  if (x.rank() < 3) return Mismatch("shape {} has no spatial axes", Print(x.shape));
  return Shape(x.shape.begin() + 2, x.shape.end());
}

Result<Ints> ReadWindowList(NodeReader& node, std::string_view name, size_t size, int64_t least) {
  return CheckList(name, node.Attribute<Ints>(name).value_or(Ints(size, least)), size, least);
}

Result<Ints> ReadFilterWindow(NodeReader& node, const Value& x, const Value& filter) {
  const Ints window = GRANARY_TRY(RequireStatic(GRANARY_TRY(SpatialShape(filter)), "the window"));
  if (node.Attribute<Ints>("kernel_shape").value_or(window) != window) {
    return Mismatch("kernel_shape differs from the filter's [{}]", Join(window, ", "));
  }
  return CheckList("kernel_shape", window, GRANARY_TRY(SpatialShape(x)).size(), 1);
}

Result<WindowParams> ReadWindowParams(NodeReader& node, size_t rank) {
  const Ints steps = GRANARY_TRY(ReadWindowList(node, "strides", rank, 1));
  const Ints dilations = GRANARY_TRY(ReadWindowList(node, "dilations", rank, 1));
  const Ints pads = GRANARY_TRY(ReadWindowList(node, "pads", 2 * rank, 0));
  const auto middle = pads.begin() + std::ssize(steps);
  return WindowParams{steps, dilations, Ints(pads.begin(), middle), Ints(middle, pads.end())};
}

Result<std::string> ReadAutoPad(NodeReader& node, const WindowParams& params) {
  std::string mode =
      GRANARY_TRY(node.Choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
  const Ints none(params.before.size(), 0);
  if (mode == "NOTSET" || (params.before == none && params.after == none)) return mode;
  return Fail("it has both pads and auto_pad");
}

Result<SlidingWindow> ReadSlidingWindow(NodeReader& node, const Value& x, const Ints& window,
                                        bool rounds_up) {
  const Shape extents = GRANARY_TRY(SpatialShape(x));
  const size_t rank = extents.size();
  GRANARY_TRY(CheckList("kernel_shape", window, rank, 1));
  const WindowParams params = GRANARY_TRY(ReadWindowParams(node, rank));
  const std::string mode = GRANARY_TRY(ReadAutoPad(node, params));

  SlidingWindow sliding{{.steps = params.steps, .dilations = params.dilations}};
  for (size_t axis = 0; axis < rank; ++axis) {
    const Expr& extent = extents[axis];
    const int64_t step = params.steps[axis];
    const int64_t reach = params.DilatedExtent(axis, window[axis]);
    const bool is_same = mode.starts_with("SAME");
    Expr before = params.before[axis];
    Expr after = params.after[axis];
    if (is_same) {
      const Expr total = Greatest(reach - 1 - FloorMod(extent - 1, step), 0);
      before = Simplify(FloorDiv(mode == "SAME_UPPER" ? total : total + 1, 2));
      // This may pad more than is needed, but never enough for another window. It keeps the
      // output's extent a simple expression.
      after = Simplify(reach - 1 - before);
    } else if (rounds_up && mode == "NOTSET") {
      // Pad enough to round the count up, but not so much that a window starts in the padding.
      after = std::min(params.after[axis] + step, reach) - 1;
    } else if (rounds_up && !node.builder.Require(Equal(FloorMod(extent - reach, step), 0))) {
      // The standard's formula rounds down here, and its shape inference rounds up.
      return Fail("ceil_mode has no agreed meaning with auto_pad VALID");
    }
    const Expr slack = Simplify(before + extent + after - reach);
    if (CanProve(Less(slack, 0))) {
      return Mismatch("window [{}] is larger than input {}", Join(window, ", "), Print(x.shape));
    }
    if (slack.AsInteger() && (is_same || rounds_up)) after = Max(after - FloorMod(slack, step), 0);
    sliding.attributes.before.push_back(before);
    sliding.attributes.after.push_back(after);
    sliding.overhang.push_back(is_same ? 0 : Max(after - params.after[axis], 0));
  }
  return sliding;
}

Result<Value> Convolve(NodeReader& node, const Value& x, const Value& filter,
                       const std::optional<Value>& bias) {
  const Ints window = GRANARY_TRY(ReadFilterWindow(node, x, filter));
  Attributes attributes = GRANARY_TRY(ReadSlidingWindow(node, x, window, false)).attributes;
  const int64_t groups = attributes.groups = node.Int("group", 1);
  const auto mismatch = [&] {
    return Mismatch("filter {} does not suit input {} with group={}", Print(filter.shape),
                    Print(x.shape), groups);
  };
  constexpr int64_t kMaxGroups = int64_t{1} << 20;
  if (groups < 1 || groups > kMaxGroups || !ExactQuotient(filter.shape[0], groups))
    return mismatch();
  Shape image = x.shape;
  image[1] = filter.shape[1] * groups;
  const Result<Value> input = EnsureShape(x, image);
  if (!input) return mismatch();
  Ints filter_axes = AxisRange(2, filter.rank());
  filter_axes.insert(filter_axes.end(), {1, 0});
  const Value y = GRANARY_TRY(
      Apply(Op::kConv, {ChannelsLast(input), Transpose(filter, filter_axes)}, attributes));
  return ChannelsFirst(bias ? y + WithContext("the bias", EnsureShape(*bias, {y.shape.back()}))
                            : y);
}

}  // namespace granary::onnx_import
