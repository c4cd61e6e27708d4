// What the operators that slide a window share. ONNX puts channels first, and the primitives put
// them last.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "compiler/onnx/operators/node_reader.h"
#include "ir/graph/op.h"

namespace granary::onnx_import {

// Each needs a batch axis and a channel axis.
Result<Value> ChannelsLast(const Result<Value>& x);
Result<Value> ChannelsFirst(const Result<Value>& x);

// The extents after the batch and the channels. Fails if there are none.
Result<Shape> SpatialShape(const Value& x);

// An attribute of `size` small numbers. The least that it may hold is also their default.
Result<Ints> ReadList(NodeReader& node, std::string_view name, size_t size, int64_t least);

// The window of a filter for `x`, with which kernel_shape must agree.
Result<Ints> ReadFilterWindow(NodeReader& node, const Value& x, const Value& filter);

// The attributes strides, dilations and pads, with an entry for each spatial axis.
struct Spacing {
  Ints steps;
  Ints dilations;
  Ints before;
  Ints after;

  // How many elements a window of `taps` spans, as a number or an Expr.
  template <typename Extent>
  Extent Reach(size_t axis, const Extent& taps) const {
    return ((taps - 1) * dilations[axis]) + 1;
  }
  // How far such a window can move within `extent` and its padding. Negative if it does not fit.
  template <typename Extent>
  Expr Slack(size_t axis, const Expr& extent, const Extent& taps) const {
    return extent + before[axis] + after[axis] - Reach(axis, taps);
  }
};

Result<Spacing> ReadSpacing(NodeReader& node, size_t rank);
// The attribute auto_pad. Fails if `spacing` has pads too.
Result<std::string> ReadAutoPad(NodeReader& node, const Spacing& spacing);

// How a window slides over the spatial axes.
struct Sliding {
  Attributes attributes;  // Without the window.
  // How much of the padding after each axis is there only because ceil_mode rounds up.
  Shape overhang;
};

// From strides, dilations, pads and auto_pad.
Result<Sliding> ReadSliding(NodeReader& node, const Value& x, const Ints& window, bool rounds_up);

}  // namespace granary::onnx_import
