#include "compiler/onnx/operators/sliding.h"

#include <algorithm>
#include <string>

#include "compiler/frontend/tensor_ops.h"
#include "ir/expr/simplify.h"
#include "ir/expr/text.h"

namespace granary::onnx_import {
namespace {

// Of a window's extent, stride, dilation or padding, so that their products cannot overflow.
constexpr int64_t kMaxWindowNumber = int64_t{1} << 20;

Result<Ints> CheckList(std::string_view name, Ints list, size_t size, int64_t least) {
  const auto is_in_range = [&](int64_t n) { return n >= least && n <= kMaxWindowNumber; };
  if (list.size() == size && std::ranges::all_of(list, is_in_range)) return list;
  return Fail("{} must be {} numbers from {} to {}, but is [{}]", name, size, least,
              kMaxWindowNumber, Join(list, ", "));
}

Result<Ints> AxesOfImage(const Result<Value>& x) {
  const int64_t rank = GRANARY_TRY(x).rank();
  if (rank < 2) return Fail("the input has rank {}, and so no channels", rank);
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
  if (x.rank() < 3) return Fail("shape {} has no spatial axes", Print(x.shape));
  return Shape(x.shape.begin() + 2, x.shape.end());
}

Result<Ints> ReadList(NodeReader& node, std::string_view name, size_t size, int64_t least) {
  return CheckList(name, node.Attribute<Ints>(name).value_or(Ints(size, least)), size, least);
}

Result<Ints> ReadFilterWindow(NodeReader& node, const Value& x, const Value& filter) {
  const Ints window = GRANARY_TRY(RequireStatic(GRANARY_TRY(SpatialShape(filter)), "the window"));
  if (node.Attribute<Ints>("kernel_shape").value_or(window) != window) {
    return Fail("kernel_shape differs from the filter's [{}]", Join(window, ", "));
  }
  return CheckList("kernel_shape", window, GRANARY_TRY(SpatialShape(x)).size(), 1);
}

Result<Spacing> ReadSpacing(NodeReader& node, size_t rank) {
  const Ints steps = GRANARY_TRY(ReadList(node, "strides", rank, 1));
  const Ints dilations = GRANARY_TRY(ReadList(node, "dilations", rank, 1));
  const Ints pads = GRANARY_TRY(ReadList(node, "pads", 2 * rank, 0));
  const auto middle = pads.begin() + std::ssize(steps);
  return Spacing{steps, dilations, Ints(pads.begin(), middle), Ints(middle, pads.end())};
}

Result<std::string> ReadAutoPad(NodeReader& node, const Spacing& spacing) {
  std::string mode =
      GRANARY_TRY(node.Choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
  const Ints none(spacing.before.size(), 0);
  if (mode == "NOTSET" || (spacing.before == none && spacing.after == none)) return mode;
  return Fail("it has both pads and auto_pad");
}

Result<Sliding> ReadSliding(NodeReader& node, const Value& x, const Ints& window, bool rounds_up) {
  const Shape extents = GRANARY_TRY(SpatialShape(x));
  const size_t rank = extents.size();
  GRANARY_TRY(CheckList("kernel_shape", window, rank, 1));
  const Spacing spacing = GRANARY_TRY(ReadSpacing(node, rank));
  const std::string mode = GRANARY_TRY(ReadAutoPad(node, spacing));

  Sliding sliding{{.steps = spacing.steps, .dilations = spacing.dilations}};
  for (size_t axis = 0; axis < rank; ++axis) {
    const Expr& extent = extents[axis];
    const int64_t step = spacing.steps[axis];
    const int64_t reach = spacing.Reach(axis, window[axis]);
    const bool is_same = mode.starts_with("SAME");
    Expr before = spacing.before[axis];
    Expr after = spacing.after[axis];
    if (is_same) {
      const Expr total = Greatest(reach - 1 - FloorMod(extent - 1, step), 0);
      before = Simplify(FloorDiv(mode == "SAME_UPPER" ? total : total + 1, 2));
      // More than is needed, but too little for another window, which keeps the count plain.
      after = Simplify(reach - 1 - before);
    } else if (rounds_up && mode == "NOTSET") {
      // Enough to round up, but no window starts in it.
      after = std::min(spacing.after[axis] + step, reach) - 1;
    } else if (rounds_up && !node.builder.Require(Equal(FloorMod(extent - reach, step), 0))) {
      // The standard's formula rounds down here, and its shape inference rounds up.
      return Fail("ceil_mode has no agreed meaning with auto_pad VALID");
    }
    const Expr slack = Simplify(before + extent + after - reach);
    if (Proves(Less(slack, 0))) {
      return Fail("window [{}] is larger than input {}", Join(window, ", "), Print(x.shape));
    }
    if (slack.AsInteger() && (is_same || rounds_up)) after = Max(after - FloorMod(slack, step), 0);
    sliding.attributes.before.push_back(before);
    sliding.attributes.after.push_back(after);
    sliding.overhang.push_back(is_same ? 0 : Max(after - spacing.after[axis], 0));
  }
  return sliding;
}

}  // namespace granary::onnx_import
