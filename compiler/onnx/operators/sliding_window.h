// Helpers for the operators that slide a window over an image: convolutions, pools and their
// transposes. ONNX puts channels first, and the primitives put them last.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "compiler/onnx/operators/node_reader.h"
#include "ir/graph/op.h"

namespace granary::onnx_import {

// These move the channel axis from position 1 to the end, and back. They fail below rank 2.
Result<Value> ChannelsLast(const Result<Value>& x);
Result<Value> ChannelsFirst(const Result<Value>& x);

// Returns the extents after the batch and channel axes. Fails if there are none.
Result<Shape> SpatialShape(const Value& x);

// Reads an attribute that must be `size` numbers from `least` to 2^20. Each defaults to `least`.
Result<Ints> ReadWindowList(NodeReader& node, std::string_view name, size_t size, int64_t least);

// Returns the spatial extents of `filter`. Fails unless they are static, match the rank of `x`, and
// agree with the attribute kernel_shape.
Result<Ints> ReadFilterWindow(NodeReader& node, const Value& x, const Value& filter);

// The attributes strides, dilations and pads, with an entry for each spatial axis.
struct WindowParams {
  Ints steps;
  Ints dilations;
  Ints before;
  Ints after;

  // Returns how many input elements a dilated window of `taps` spans, as a number or an Expr.
  template <typename Extent>
  Extent DilatedExtent(size_t axis, const Extent& taps) const {
    return ((taps - 1) * dilations[axis]) + 1;
  }
  // Returns how far such a window can move within `extent` and its padding. The result is negative
  // if the window does not fit.
  Expr Slack(size_t axis, const Expr& extent, const Expr& taps) const {
    return extent + before[axis] + after[axis] - DilatedExtent(axis, taps);
  }
  // Returns the number of positions that such a window takes.
  Expr OutputExtent(size_t axis, const Expr& extent, const Expr& taps) const {
    return FloorDiv(Slack(axis, extent, taps), steps[axis]) + 1;
  }
};

// Reads those attributes for `rank` spatial axes.
Result<WindowParams> ReadWindowParams(NodeReader& node, size_t rank);
// Reads the attribute auto_pad. Fails if it is set and `params` has explicit pads too.
Result<std::string> ReadAutoPad(NodeReader& node, const WindowParams& params);

// The attributes of a convolution or pool primitive, with automatic padding resolved.
struct SlidingWindow {
  Attributes attributes;  // The caller fills in `window` or `groups`.
  // How much of the padding after each axis is there only because ceil_mode rounds up.
  Shape overhang;
};

// Reads strides, dilations, pads and auto_pad. `rounds_up` is a pool's ceil_mode.
Result<SlidingWindow> ReadSlidingWindow(NodeReader& node, const Value& x, const Ints& window,
                                        bool rounds_up);

// Convolves `x` with `filter`, both in ONNX's layout, using the attributes of a Conv from `node`.
Result<Value> Convolve(NodeReader& node, const Value& x, const Value& filter,
                       const std::optional<Value>& bias);

}  // namespace granary::onnx_import
